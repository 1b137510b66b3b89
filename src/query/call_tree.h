/* Merges call stacks by function, into one tree for each row of a report. */
#pragma once

#include "trace/trace.h"

enum tree_direction {
	TREE_CALLERS, /* From the code that faulted, out to whoever called it. */
	TREE_CALLEES, /* From the outermost frame, in to the code that faulted. */
};

struct call_node {
	/* The key. A root has no parent, and its row as `address`. */
	uint64_t address; /* Where the function has no name. */
	uint32_t parent;
	string_id object;
	string_id function;
	uint32_t inlined;

	uint32_t first_child; /* Children go from the heaviest to the lightest. */
	uint32_t next_sibling;
	uint64_t faults; /* These two include the children's. */
	uint64_t stall_ns;
};

struct call_tree {
	struct trace *trace;
	enum tree_direction direction;
	bool by_stall; /* What "heaviest" means. */
	struct table stacks; /* Sums for each row and stack. */
	struct table nodes;
};

struct call_tree *call_tree_create(struct trace *trace, enum tree_direction direction);
void call_tree_destroy(struct call_tree *tree);
void call_tree_add(struct call_tree *tree, uint32_t row, const struct fault *fault);
/* Once, after the last fault. */
void call_tree_build(struct call_tree *tree, bool by_stall);
/* NULL if the row had no stacks. */
const struct call_node *call_tree_root(const struct call_tree *tree, uint32_t row);

/* NULL for id 0. */
static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
	return id ? table_at(&tree->nodes, id) : NULL;
}

static inline uint64_t call_node_weight(const struct call_tree *tree, const struct call_node *node)
{
	return tree->by_stall ? node->stall_ns : node->faults;
}
