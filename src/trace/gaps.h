/* The one record of what an input lacks. It is saved with the trace, and conclusions consult it. */
#pragma once

#include "base/id_list.h"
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
	GAP_THINNED_STACKS = 1 << 20, /* Only some faults have stacks. */
	GAP_PRIVILEGED_EXEC = 1 << 21, /* A thread ran on untraced after an exec. */
	GAP_CHILDREN =
		1 << 22, /* The target had children that weren't traced, or not to their end. */
	GAP_NO_MINOR = 1 << 23, /* The events that were recorded leave out minor faults, */
	GAP_NO_MAJOR = 1 << 24, /* or major ones, */
	GAP_KERNEL_ONLY = 1 << 25, /* or those in user mode. */
	GAP_WINDOW = 1 << 26, /* It is one stretch of a longer run: a dump, or some pieces. */
	SAVED_GAPS = GAP_USER_ONLY | GAP_SAMPLED | GAP_DAMAGED | GAP_NO_TIMES | GAP_SOME_THREADS |
		     GAP_LOST | GAP_LOST_MAPPINGS | GAP_STOPPED | GAP_UNOBSERVED | GAP_NAMES |
		     GAP_OTHER | GAP_THINNED_STACKS | GAP_PRIVILEGED_EXEC | GAP_CHILDREN |
		     GAP_NO_MINOR | GAP_NO_MAJOR | GAP_KERNEL_ONLY | GAP_WINDOW,
	/* A recording holds these two as the text of the filter. */
	GAP_FILTERED = 1 << 29, /* The input has only the faults that `filter` chose. */
	GAP_FILTERED_IN_KERNEL = 1
				 << 30, /* The source itself leaves faults out, as it was asked. */
};

enum {
	/* Something chose among the faults before they came here. */
	GAPS_OF_CHOICE = GAP_FILTERED | GAP_FILTERED_IN_KERNEL | GAP_NO_MINOR | GAP_NO_MAJOR |
			 GAP_KERNEL_ONLY,
	/* A traced thread may have had faults between those that are seen, in user mode too. */
	GAPS_BETWEEN_FAULTS =
		GAPS_OF_CHOICE | GAP_SAMPLED | GAP_LOST | GAP_DAMAGED | GAP_UNOBSERVED,
};

/* What outputs call a kind of gap. */
struct gap_id {
	const char *name;
	uint32_t gaps;
};

/* It ends with zeros. */
extern const struct gap_id gap_ids[];

struct gap_warning {
	enum gap gap;
	string_id text; /* Among the remarks. */
};

struct gaps {
	uint32_t found; /* enum gap */
	string_id filter; /* In the catalog, */
	string_id filter_to_save; /* as is that with what this run chooses. */
	bool is_exported; /* The output stands for the trace, so what this run chooses is a gap in
			     it. */
	id_list processes_left_out; /* The children of an attached target, while it is live. */
	VECTOR(struct gap_warning) warnings;
	struct remarks *remarks;
};

static inline void gaps_add(struct gaps *gaps, uint32_t found)
{
	gaps->found |= found;
}

static inline void gaps_add_filter(struct gaps *gaps, string_id filter)
{
	gaps->filter = filter ?: gaps->filter;
	gaps->found |= filter ? GAP_FILTERED : 0U;
}

/* Adds a gap, and tells the user of it. Lines after the first are the remedy. */
PRINTF_LIKE(3, 4) void gaps_warn(struct gaps *gaps, enum gap gap, const char *format, ...);
/* Those of the input, and GAP_FILTERED if this run chooses among its faults too. */
static inline uint32_t gaps_of_output(const struct gaps *gaps)
{
	return gaps->found | (gaps->filter_to_save ? GAP_FILTERED : 0U);
}

/* Those that totals tell of. They are taken before this run's filter. */
static inline uint32_t gaps_of_totals(const struct gaps *gaps)
{
	return gaps->is_exported ? gaps_of_output(gaps) : gaps->found;
}

/* The ids of the output's, joined by commas, or NULL if there are none. The caller frees it. */
char *gaps_listed(const struct gaps *gaps);
/* The gap that a remark warned of, or 0. */
uint32_t gaps_of_remark(const struct gaps *gaps, string_id text);
