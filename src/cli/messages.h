/* All that pgflt says on standard error. */
#pragma once

#include "base/error.h"

enum { STATUS_OWN_FAILURE = 125 };

/* The first line follows "pgflt: " and `prefix`; the others are indented. All is made printable. */
void message_say(const char *prefix, const char *text);
/* Says and frees the error, and gives the exit status that goes with it. */
int message_failure(struct error *error);
