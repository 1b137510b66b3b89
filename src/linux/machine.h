#pragma once

#include "trace/trace.h"

/* Fills in what the trace's description takes from this machine. */
void machine_describe(struct trace *trace);
/* Whether the processor is seen to mark a page as used without a fault. */
bool machine_sets_access_flag(void);
/* Raises the soft limits on open files and locked memory to the hard ones. */
void machine_raise_limits(void);
/* Fails where this process's monotonic clock is shifted from the kernel's. */
MUST_CHECK struct error *machine_check_clock(void);
/* What to add to CLOCK_MONOTONIC for the time since 1970. */
uint64_t machine_clock_offset(void);

/* Whether this process is in such a namespace of its own, as in a container. */
bool machine_has_pid_namespace(void);
bool machine_has_user_namespace(void);
/* The sum of the counters in /proc/vmstat whose names are listed, with commas; or UNMEASURED. */
uint64_t machine_count_events(const char *names);
