#include "trace/process_counts.h"

struct fault_counts fault_counts_of(enum fault_type type, uint64_t duration_ns, uint64_t weight)
{
	struct fault_counts counts = { .minor = type == FAULT_MINOR ? weight : 0,
				       .major = type == FAULT_MAJOR ? weight : 0,
				       .unfinished = type == FAULT_UNFINISHED ? weight : 0,
				       .unknown = type == FAULT_UNKNOWN ? weight : 0 };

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
	sum->minor -= part->minor;
	sum->major -= part->major;
	sum->unfinished -= part->unfinished;
	sum->unknown -= part->unknown;
	sum->stall_ns -= part->stall_ns;
	for (size_t i = 0; i < STALL_BUCKETS; i++)
		sum->timed[i] -= part->timed[i];
}
