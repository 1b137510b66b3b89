/* What to do about pages that keep being given back, for each party that may be doing it. */
#pragma once

#include "analysis/detector.h"

/* A culprit is an allocator, or one of these. */
enum { OWN_CODE = ALLOCATOR_NONE, OWN_TRIM = ALLOCATORS, UNSETTLED };

/*
 * Fills in all but the evidence. `bytes` is the most that one process churned, and `witnessed` is
 * whether the code that gave the pages up was seen.
 */
struct finding *churn_add_finding(struct findings *findings, uint32_t culprit, struct cost cost,
				  uint64_t bytes, bool witnessed);
