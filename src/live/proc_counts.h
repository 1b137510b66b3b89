/*
 * Tallies from the counters in /proc, for a user who may not trace. They have no durations and no
 * cgroups, and miss a process that starts and ends between two readings.
 */
#pragma once

#include "live/session/target.h"
#include "trace/process_counts.h"
#include "trace/trace.h"

/* Whether the kernel refuses this user the target, and /proc can stand in. */
bool proc_source_is_needed(const struct target *target);
/* Forks the target's command, if it has one. The sink gets only ticks. Destroy the source whatever
 * this returns. */
MUST_CHECK struct error *proc_source_open(const struct target *target, struct tally_sink *tallies,
					  struct trace *trace, struct source **source);
