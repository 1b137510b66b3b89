/* A tree of callers or of callees for each row of a report. */
#pragma once

#include "query/call_tree.h"
#include "query/stack_weights.h"
#include "render/text_table.h"
#include "trace/trace.h"

enum tree_direction {
	TREE_CALLERS, /* From the code that faulted, out to whoever called it. */
	TREE_CALLEES, /* From the outermost frame, in to the code that faulted. */
};

struct row_trees {
	struct trace *trace;
	enum tree_direction direction;
	bool by_stall; /* What makes a branch heavy. */
	struct table stacks; /* Sums for each row and stack. */
	struct stack_weights weights;
	bool has_stacks;
	struct call_tree calls; /* A root has its row as `address`. */
};

struct row_trees *row_trees_create(struct trace *trace, enum tree_direction direction);
void row_trees_destroy(struct row_trees *trees);
void row_trees_add(struct row_trees *trees, uint32_t row, const struct fault *fault);
/* Once, after the last fault. */
void row_trees_build(struct row_trees *trees, bool by_stall);
/* NULL if no fault had a stack. */
const struct call_node *row_trees_root(const struct row_trees *trees, uint32_t row);
/* Only a fork indents, so a deep stack stays narrow. Branches under `min_percent` are left out. */
void row_trees_print(struct buffer *out, const struct row_trees *trees,
		     const struct call_node *root, double min_percent,
		     const struct text_style *style);

static inline uint64_t row_trees_weight(const struct row_trees *trees, const struct call_node *node)
{
	return cost_value(node->total[SIDE_NEW], trees->by_stall);
}
