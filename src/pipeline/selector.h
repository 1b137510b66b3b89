/* The stage that counts every fault into the totals, and passes on those that were asked for. */
#pragma once

#include "query/filter.h"

/* The trace's needs add `only_type` and `min_duration_ns`. All zeros passes everything. */
struct selection {
	struct filter *filter; /* Not owned. */
	/* If set, the faults that it finds a doubtful field in go on too, unmatched. */
	const struct field *(*doubt)(struct filter *filter, struct trace *trace,
				     const struct fault *fault);
	uint64_t from_ns; /* Since the trace began. */
	uint64_t until_ns; /* 0 for no end. */
	uint64_t max_events; /* Faults and syscalls; the run stops at the last of them. */
};

struct sink *selector_create(struct trace *trace, const struct selection *selection,
			     struct sink *next);
