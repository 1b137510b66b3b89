#include "trace/gaps.h"

void gaps_warn(struct gaps *gaps, enum gap gap, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	gaps_add(gaps, gap);
	if (remark(gaps->remarks, REMARK_WARNING, "%s", text))
		VECTOR_PUSH(&gaps->warnings,
			    (struct gap_warning){ gap, strings_find(&gaps->remarks->said, text) });
}

uint32_t gaps_of_remark(const struct gaps *gaps, string_id text)
{
	VECTOR_EACH(warning, &gaps->warnings)
		if (warning->text == text)
			return warning->gap;
	return 0;
}
