#include "base/error.h"

#include <string.h>

#define FORMAT_ARGUMENTS(format)                                \
	({                                                      \
		va_list arguments;                              \
		va_start(arguments, format);                    \
		char *text = string_vformat(format, arguments); \
		va_end(arguments);                              \
		text;                                           \
	})

struct error *error_new(const char *format, ...)
{
	struct error *error = NEW(struct error);

	error->message = FORMAT_ARGUMENTS(format);
	return error;
}

struct error *error_errno(int errnum, const char *format, ...)
{
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
	struct error *error = error_new("%s: %s", what, strerror(errnum));

	error->errnum = errnum;
	return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
	AUTO_FREE char *line = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *before = error->remedy;

	error->remedy = before ? string_format("%s\n%s", before, line) : string_copy(line);
	return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;

	AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *cause = error->message;

	error->message = string_format("%s: %s", context, cause);
	return error;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->remedy);
	free(error);
}
