/* --allocations: has the command load a library that tells of its calls to malloc and mmap. */
#pragma once

#include "live/session/session.h"

struct allocations;

/*
 * Comes before the session is opened, and may replace `*target` by one that starts the command with
 * the library. `*allocations` stays NULL where there are none to follow. Close it, whatever this
 * returns, after the session.
 */
MUST_CHECK struct error *allocations_open(const struct target **target, struct trace *trace,
					  struct allocations **allocations);
/* These two accept NULL. */
MUST_CHECK struct error *allocations_add(struct allocations *allocations, struct session *session);
void allocations_close(struct allocations *allocations);
