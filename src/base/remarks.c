#include "base/remarks.h"

bool remark(struct remarks *remarks, enum remark_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);

	size_t before = remarks->said.texts.count;

	strings_add(&remarks->said, text);
	if (remarks->said.texts.count == before)
		return false;
	VECTOR_PUSH(&remarks->levels, level);
	if (remarks->say)
		remarks->say(remarks->context, level, text);
	return true;
}

void remark_in_passing(const struct remarks *remarks, enum remark_level level, const char *format,
		       ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	if (remarks->say)
		remarks->say(remarks->context, level, text);
}

void remarks_free(struct remarks *remarks)
{
	strings_free(&remarks->said);
	VECTOR_FREE(&remarks->levels);
}
