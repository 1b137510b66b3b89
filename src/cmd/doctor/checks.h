/* What this machine offers this user, with what is lost for lack of each thing, and the fix. */
#pragma once

#include "base/error.h"
#include "base/stream.h"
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

struct checks {
	VECTOR(struct check) checks;
};

void checks_run(struct checks *checks);
void checks_free(struct checks *checks);

/* What a fix puts after sudo. */
#define ANY_COMMAND "pgflt COMMAND --run-as \"$USER\""

/* For the files that hold the checks. It works unless there is an error, which this takes. */
PRINTF_LIKE(5, 6)
void checks_add(struct checks *checks, const char *id, const char *loses, struct error *error,
		const char *format, ...);
void checks_of_capture(struct checks *checks);
void checks_of_system(struct checks *checks);
void checks_of_causes(struct checks *checks);

/* What `doctor` says of this machine. */
void checks_write_text(struct stream *output, const struct checks *checks);
void checks_write_json(struct buffer *out, const struct checks *checks);
