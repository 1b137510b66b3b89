/* The slow faults by cause: how many, their stall, and the worst of them. */
#pragma once

#include "trace/fault.h"

struct cause_sum {
	struct cost cost;
	struct fault
		worst; /* By fault_held_ns. Its ids last only in a trace that doesn't forget. */
};

struct cause_sums {
	struct cause_sum by_cause[CAUSES];
};

/* Of a fault whose cause is unknown, this rules out a virtual machine's host. */
static inline bool fault_mostly_slept(const struct fault *fault)
{
	return fault->delays.wait_ns > fault->duration_ns / 2;
}

void cause_sum_add(struct cause_sum *sum, const struct fault *fault);

static inline void cause_sums_add(struct cause_sums *sums, const struct fault *fault)
{
	if (fault->concluded.cause)
		cause_sum_add(&sums->by_cause[fault->concluded.cause], fault);
}

/* Lists the causes that had any fault, the worst wait first, and gives how many they are. */
size_t cause_sums_rank(const struct cause_sums *sums, const struct cause_sum *ranked[CAUSES]);
