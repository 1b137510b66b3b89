/* The one record of what an input lacks. It is saved with the trace, and conclusions consult it. */
#pragma once

#include "base/remarks.h"

/* Recordings hold these values, in one word with enum trace_flags. */
enum gap {
	GAP_USER_ONLY = 1 << 2, /* The kernel hid its own faults on user memory. */
	GAP_SAMPLED = 1 << 8, /* Weights are above 1, so counts are estimates. */
	GAP_DAMAGED = 1 << 9, /* The file was cut short or damaged. */
	GAP_NO_TIMES = 1 << 10, /* The input doesn't say when its faults happened. */
	GAP_SOME_THREADS = 1 << 11, /* Notices tell of threads whose faults weren't traced. */
	GAP_LOST = 1 << 14, /* A buffer overflowed. The totals say how many faults that cost. */
	GAP_LOST_MAPPINGS = 1 << 15, /* Records that names depend on were dropped. */
	GAP_STOPPED = 1 << 16, /* pgflt stopped before the input ended, as for --max-events. */
	GAP_UNOBSERVED = 1 << 17, /* Part of the target wasn't watched: a CPU, a trace unit. */
	GAP_NAMES = 1 << 18, /* A source of names was refused, or may be wrong. */
	GAP_OTHER = 1 << 19, /* Its warning says what. */
	SAVED_GAPS = GAP_USER_ONLY | GAP_SAMPLED | GAP_DAMAGED | GAP_NO_TIMES | GAP_SOME_THREADS |
		     GAP_LOST | GAP_LOST_MAPPINGS | GAP_STOPPED | GAP_UNOBSERVED | GAP_NAMES |
		     GAP_OTHER,
	/* A recording holds these two as the text of the filter. */
	GAP_FILTERED = 1 << 29, /* The input has only the faults that `filter` chose. */
	GAP_FILTERED_IN_KERNEL = 1 << 30, /* The source counts faults that it leaves out. */
};

struct gap_warning {
	enum gap gap;
	string_id text; /* Among the remarks. */
};

struct gaps {
	uint32_t found; /* enum gap */
	string_id filter; /* In the catalog, */
	string_id filter_to_save; /* as is that with what this run chooses. */
	VECTOR(struct gap_warning) warnings;
	struct remarks *remarks;
};

static inline void gaps_add(struct gaps *gaps, uint32_t found)
{
	gaps->found |= found;
}

static inline void gaps_add_filter(struct gaps *gaps, string_id filter)
{
	gaps->filter = filter;
	gaps->found |= filter ? GAP_FILTERED : 0U;
}

/* Adds a gap, and tells the user of it. Lines after the first are the remedy. */
PRINTF_LIKE(3, 4) void gaps_warn(struct gaps *gaps, enum gap gap, const char *format, ...);
/* The gap that a remark warned of, or 0. */
uint32_t gaps_of_remark(const struct gaps *gaps, string_id text);
