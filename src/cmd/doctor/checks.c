#include "cmd/doctor/checks.h"

void checks_add(struct checks *checks, const char *id, const char *loses, struct error *error,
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
	VECTOR_PUSH(&checks->checks, check);
}

void checks_run(struct checks *checks)
{
	checks_of_capture(checks);
	checks_of_causes(checks);
	checks_of_system(checks);
}

void checks_free(struct checks *checks)
{
	VECTOR_EACH(check, &checks->checks) {
		free(check->detail);
		free(check->fix);
		free(check->command);
	}
	VECTOR_FREE(&checks->checks);
}
