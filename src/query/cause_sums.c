#include "query/cause_sums.h"

void cause_sum_add(struct cause_sum *sum, const struct fault *fault)
{
	if (!sum->cost.faults || fault_held_ns(fault) > fault_held_ns(&sum->worst))
		sum->worst = *fault;
	cost_add(&sum->cost, cost_of(fault));
}

size_t cause_sums_rank(const struct cause_sums *sums, const struct cause_sum *ranked[CAUSES])
{
	size_t count = 0;

	for (const struct cause_sum *sum = sums->by_cause; sum < sums->by_cause + CAUSES; sum++) {
		size_t place = count;

		if (!sum->cost.faults)
			continue;
		for (;
		     place && fault_held_ns(&ranked[place - 1]->worst) < fault_held_ns(&sum->worst);
		     place--)
			ranked[place] = ranked[place - 1];
		ranked[place] = sum;
		count++;
	}
	return count;
}
