#include "cmd/doctor/checks.h"

void checkup_add(struct checkup *checkup, const char *id, const char *loses, struct error *error,
		 const char *format, ...)
{
	struct check check = { .id = id, .loses = loses };
	va_list arguments;

	va_start(arguments, format);
	check.result = error ? CHECK_FAILS : CHECK_WORKS;
	check.detail = error ? string_copy(error->message) : string_vformat(format, arguments);
	check.fix = error && error->remedy ? string_copy(error->remedy) : NULL;
	va_end(arguments);
	error_free(error);
	VECTOR_PUSH(&checkup->checks, check);
}

void checkup_run(struct checkup *checkup)
{
	checkup_capture(checkup);
	checkup_system(checkup);
}

void checkup_free(struct checkup *checkup)
{
	VECTOR_EACH(check, &checkup->checks) {
		free(check->detail);
		free(check->fix);
		free(check->command);
	}
	VECTOR_FREE(&checkup->checks);
}
