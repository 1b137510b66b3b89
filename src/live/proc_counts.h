/*
 * Tallies from the counters in /proc, for a user who may not trace. They have no durations and no
 * cgroups, and miss a process that starts and ends between two readings.
 */
#pragma once

#include "live/session/target.h"
#include "trace/process_counts.h"
#include "trace/trace.h"

/* Whether the kernel refuses this user the target, and /proc can stand in. */
bool proc_counts_is_needed(const struct target *target);
/* Forks the target's command, if it has one. The sink gets only ticks. Destroy the source whatever
 * this returns. */
MUST_CHECK struct error *proc_counts_open(const struct target *target,
					  struct counts_sink *counts_sink, struct trace *trace,
					  struct source **source);
