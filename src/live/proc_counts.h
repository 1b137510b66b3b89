/* Counts from /proc, for a user who may not trace: no durations or brief processes. */
#pragma once

#include "live/session/target.h"
#include "trace/process_counts.h"
#include "trace/trace.h"

/* Whether the kernel refuses this user the target, and /proc can stand in. */
bool proc_counts_is_needed(const struct target *target);
/* Forks the command, if any. The sink gets only ticks. Destroy the source even after an error. */
MUST_CHECK struct error *proc_counts_open(const struct target *target,
					  struct counts_sink *counts_sink, struct trace *trace,
					  struct source **source);
