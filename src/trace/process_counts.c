#include "trace/process_counts.h"

struct fault_counts fault_counts_of(enum fault_type type, uint64_t duration_ns, uint64_t weight)
{
	struct fault_counts counts = { 0 };

	counts.by_type[type] = weight;
	if (duration_ns != UNMEASURED)
		fault_counts_time(&counts, duration_ns, weight);
	return counts;
}

uint64_t fault_counts_timed(const struct fault_counts *counts)
{
	uint64_t timed = 0;

	for (size_t i = 0; i < STALL_BUCKETS; i++)
		timed += counts->timed[i];
	return timed;
}

void fault_counts_subtract(struct fault_counts *sum, const struct fault_counts *part)
{
	for (size_t i = 0; i < FAULT_TYPES; i++)
		sum->by_type[i] -= part->by_type[i];
	sum->stall_ns -= part->stall_ns;
	for (size_t i = 0; i < STALL_BUCKETS; i++)
		sum->timed[i] -= part->timed[i];
}
