/* For a launched command: --cold, --every-page, and the state of its files at the end. */
#pragma once

#include "live/session/session.h"

/* The command has been forked, and no thread has been started yet. */
MUST_CHECK struct error *start_collector_add(struct live *live, const struct target *target,
					     int32_t pid, struct trace *trace);
