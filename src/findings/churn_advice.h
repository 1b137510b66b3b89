/* What to do about pages that keep being given back, for each party that may be doing it. */
#pragma once

#include "findings/detector.h"

/* A culprit is an allocator, or one of these. */
enum { OWN_CODE = ALLOCATOR_NONE, OWN_TRIM = ALLOCATORS, CPYTHON_ARENAS, UNSETTLED };

struct churn_case {
	uint32_t culprit;
	struct cost cost;
	uint64_t bytes; /* The most that one process churned. */
	bool witnessed; /* The code that gave the pages up was seen. */
	bool in_threads; /* Threads other than a process's first took part. */
};

/* Fills in all but the evidence. */
struct finding *churn_add_finding(struct findings *findings, const struct churn_case *found);
