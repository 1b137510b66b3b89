/* Why a run can't pass, whatever its bounds: gaps in its input, its scope or its filter. */
#pragma once

#include "cmd/check/bounds.h"
#include "cmd/check/filter_doubt.h"

struct judged_run {
	struct trace *trace;
	const struct bounds_options *options;
	struct usage *usage;
	struct filter_doubt *filter; /* Or NULL. */
	bool is_whole; /* No thread and no stretch of time was left out. */
	uint64_t nameless; /* Faults of threads that may have matched. */
};

/* Adds to the usage's doubts, once its threads are known. */
void run_doubt_list(const struct judged_run *run);
