/* --children: a fault counts in the row of each of its frames, and is its own to the innermost. */
#pragma once

#include "cmd/report/trees.h"
#include "query/filter.h"
#include "query/grouping.h"

struct child_row {
	struct cost own;
	uint64_t last_fault; /* The number of the latest that was counted here. */
};

struct children {
	struct grouping *rows; /* These three aren't owned. */
	struct row_trees *trees; /* May be NULL. */
	struct filter *frames; /* Those that get a row; NULL for all. */
	VECTOR(struct child_row) by_row;
	struct cost total;
	uint64_t faults_seen;
	struct stack_weights weights;
};

struct children *children_create(struct grouping *rows, struct row_trees *trees,
				 struct filter *frames);
void children_destroy(struct children *children);
void children_add(struct children *children, const struct fault *fault);
/* As grouping_rank, with sums in which each fault counts once. */
struct group_rows children_rank(struct children *children, enum figure order, size_t top);
/* What faulted in the row's own code. The stall is UNMEASURED where the row's is. */
struct cost children_own_cost(const struct children *children, const struct group_row *row);
