/* Watches anonymous pages that are given back and faulted in again, and who gives them back. */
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
	bool as_root; /* Tracing as root is then no remedy. */
};

/* Adds a finding, with all but its evidence; or gives NULL if this culprit is another finding's. */
typedef struct finding *churn_adviser(struct findings *findings, const struct churn_case *found);

/* Shows `advise` each culprit whose churn is notable. */
void churn_conclude(struct detector *detector, churn_adviser *advise);
