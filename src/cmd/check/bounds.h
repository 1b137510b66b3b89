/* The sink that bounds a run's faults and stall from below and above, and lists its doubts. */
#pragma once

#include "cmd/check/budget.h"
#include "pipeline/stages.h"

struct bounds_options {
	struct scope scope;
	const struct target *target;
	bool is_live;
	struct filter *filter; /* Or NULL. */
	bool is_baseline; /* Its program may be gone, or lack what the filter names. */
	bool traced_only; /* A filter implies it. */
	bool by_caller; /* A chain of frame pointers may be the same for two callers. */
};

/* Fills in `usage`, which is complete once the sink has been finished. */
struct sink *bounds_sink_create(struct trace *trace, const struct bounds_options *options,
				struct usage *usage);
