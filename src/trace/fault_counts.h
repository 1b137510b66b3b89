/* Faults added up. BPF programs include this too, so it needs no C library. */
#pragma once

#include <stdint.h>

enum fault_type { FAULT_UNKNOWN, FAULT_MINOR, FAULT_MAJOR, FAULT_UNFINISHED, FAULT_TYPES };
enum { STALL_BUCKETS = 9 };

/* The longest stall in each bucket but the last, which has no bound. */
static const uint64_t stall_bounds_ns[STALL_BUCKETS - 1] = {
	2500, 10000, 25000, 100000, 1000000, 10000000, 100000000, 1000000000,
};

struct fault_counts {
	uint64_t by_type[FAULT_TYPES];
	uint64_t stall_ns;
	uint64_t timed[STALL_BUCKETS]; /* The faults that stall_ns covers, by their duration. */
};

static inline void fault_counts_time(struct fault_counts *counts, uint64_t duration_ns,
				     uint64_t weight)
{
	uint64_t bucket = 0;

	while (bucket < STALL_BUCKETS - 1 && duration_ns > stall_bounds_ns[bucket])
		bucket++;
	counts->timed[bucket] += weight;
	counts->stall_ns += duration_ns * weight;
}

static inline void fault_counts_add(struct fault_counts *sum, const struct fault_counts *part)
{
	for (unsigned i = 0; i < FAULT_TYPES; i++)
		sum->by_type[i] += part->by_type[i];
	sum->stall_ns += part->stall_ns;
	for (unsigned i = 0; i < STALL_BUCKETS; i++)
		sum->timed[i] += part->timed[i];
}

static inline uint64_t fault_counts_total(const struct fault_counts *counts)
{
	return counts->by_type[FAULT_UNKNOWN] + counts->by_type[FAULT_MINOR] +
	       counts->by_type[FAULT_MAJOR] + counts->by_type[FAULT_UNFINISHED];
}
