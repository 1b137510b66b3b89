/* Turns what was sampled of a stack into addresses that can be trusted, in one address space. */
#pragma once

#include "assemble/tasks.h"
#include "trace/event.h"
#include "trace/trace.h"

struct unwinder;

struct unwinder *unwinder_create(struct trace *trace);
void unwinder_destroy(struct unwinder *unwinder);
/* Unwinds `sample`, else cuts a live chain where it leaves the code. Valid until the next call. */
const struct callchain *unwinder_run(struct unwinder *unwinder, struct process *process,
				     const struct callchain *sampled);
