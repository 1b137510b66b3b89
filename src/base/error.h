/* Errors are values: NULL is success, and whoever receives one passes it on or frees it. */
#pragma once

#include "base/memory.h"

struct error {
	char *message; /* What failed, and why. */
	char *remedy; /* What to do, one suggestion a line; may be NULL. */
	int errnum; /* The errno behind it, or 0. */
	int exit_status; /* Set where the status isn't that of pgflt's own failure. */
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define NEW_ERROR MUST_CHECK __attribute__((returns_nonnull))

NEW_ERROR PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
/* Appends ": " and the text of `errnum`. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_errno(int errnum, const char *format, ...);
/* Adds one line to the remedy. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_remedy(struct error *error, const char *format,
						       ...);
/* Puts what the caller was doing before the message. NULL passes through. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_context(struct error *error, const char *format,
							 ...);
/* Keeps the earlier of two results, for clean-up that must run after a failure too. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

#define TRY(call)                                  \
	do {                                       \
		struct error *tried_ = (call);     \
		if (__builtin_expect(!!tried_, 0)) \
			return tried_;             \
	} while (0)
