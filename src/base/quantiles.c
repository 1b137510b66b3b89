#include "base/quantiles.h"

#include "base/units.h"
#include "base/vector.h"

enum {
	EXACT_VALUES = 1024,
	STEP_BITS = 5, /* Each power of two is cut into 32 buckets. */
	STEPS = 1 << STEP_BITS,
	VALUE_BITS = 42, /* Over an hour, in nanoseconds. */
	BUCKETS = (VALUE_BITS - STEP_BITS + 1) * STEPS,
};

static size_t bucket_of(uint64_t value)
{
	if (value < STEPS)
		return (size_t)value;

	unsigned shift = 63U - (unsigned)__builtin_clzll(value) - STEP_BITS;

	return (size_t)MIN((uint64_t)shift * STEPS + (value >> shift), BUCKETS - 1);
}

static uint64_t middle_of(size_t bucket)
{
	if (bucket < STEPS)
		return bucket;

	size_t shift = bucket / STEPS - 1;

	return ((uint64_t)(bucket % STEPS + STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void switch_to_buckets(struct quantiles *quantiles)
{
	AUTO_FREE uint64_t *values = quantiles->cells;

	quantiles->cells = memory_zeroed(BUCKETS, sizeof(uint64_t));
	for (size_t i = 0; i < EXACT_VALUES; i++)
		quantiles->cells[bucket_of(values[i])]++;
}

void quantiles_add(struct quantiles *quantiles, uint64_t value)
{
	uint64_t count = quantiles->count++;

	if (count == EXACT_VALUES)
		switch_to_buckets(quantiles);
	if (count >= EXACT_VALUES) {
		quantiles->cells[bucket_of(value)]++;
	} else if (count) {
		if ((count & (count - 1)) == 0)
			quantiles->cells = memory_resize(quantiles->cells, (size_t)count * 2,
							 sizeof(uint64_t));
		if (count == 1)
			quantiles->cells[0] = quantiles->max;
		quantiles->cells[count] = value;
	}
	quantiles->max = MAX(quantiles->max, value);
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t quantiles_at(struct quantiles *quantiles, unsigned percent)
{
	uint64_t rank = MAX((quantiles->count * percent + 99) / 100, 1);

	if (rank >= quantiles->count)
		return quantiles_max(quantiles);
	if (quantiles->count <= EXACT_VALUES) {
		qsort(quantiles->cells, (size_t)quantiles->count, sizeof(uint64_t), compare_values);
		return quantiles->cells[rank - 1];
	}

	size_t bucket = 0;

	for (uint64_t seen = quantiles->cells[0]; seen < rank;)
		seen += quantiles->cells[++bucket];
	return MIN(middle_of(bucket), quantiles->max);
}

uint64_t quantiles_max(const struct quantiles *quantiles)
{
	return quantiles->count ? quantiles->max : UNMEASURED;
}

void quantiles_free(struct quantiles *quantiles)
{
	free(quantiles->cells);
	*quantiles = (struct quantiles){ 0 };
}
