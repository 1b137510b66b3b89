/* Percentiles in bounded memory: exact for a few values, and within 1.6% beyond that. */
#pragma once

#include <stdint.h>

struct quantiles {
	uint64_t count;
	uint64_t max;
	uint64_t *cells; /* The values while they are few, then bucket counts. */
};

void quantiles_add(struct quantiles *quantiles, uint64_t value);
/* The nearest-rank percentile, or UNMEASURED when empty. */
uint64_t quantiles_at(struct quantiles *quantiles, unsigned percent);
/* UNMEASURED when empty. */
uint64_t quantiles_max(const struct quantiles *quantiles);
void quantiles_free(struct quantiles *quantiles);
