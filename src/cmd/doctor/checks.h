/* What this machine offers this user, with what is lost for lack of each thing, and the fix. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

enum check_result {
	CHECK_WORKS,
	CHECK_FAILS,
	CHECK_UNTRIED, /* It rests on one that fails. */
};

struct check {
	const char *id;
	enum check_result result;
	char *detail; /* What was seen, or why it fails. */
	const char *loses; /* Without it. */
	char *fix; /* Lines; NULL where it works, or nothing can be done. */
	char *command; /* How to use it, where another tool does that; else NULL. */
};

struct checkup {
	VECTOR(struct check) checks;
};

void checkup_run(struct checkup *checkup);
void checkup_free(struct checkup *checkup);

/* For the files that hold the checks. It works unless there is an error, which this takes. */
PRINTF_LIKE(5, 6)
void checkup_add(struct checkup *checkup, const char *id, const char *loses, struct error *error,
		 const char *format, ...);
void checkup_capture(struct checkup *checkup);
void checkup_system(struct checkup *checkup);
