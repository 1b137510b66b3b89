/* Calls merged into a tree: behind report's trees, flame graphs, and path's summaries. */
#pragma once

#include "trace/fault.h"

/* A tree can hold two traces side by side. A single trace is SIDE_NEW. */
enum side { SIDE_OLD, SIDE_NEW, SIDES };

struct call_node {
	/* The key. */
	uint64_t address; /* Where the function has no name. A root's is up to the tree's maker. */
	uint32_t parent; /* 0 for a root. Always less than the node's own id. */
	string_id object;
	string_id function;
	uint32_t inlined;

	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t depth; /* 0 for a root. */
	uint32_t flags; /* Up to the tree's maker. */
	union {
		struct { /* Of the stacks that pass through it, and that end in it. */
			struct cost total[SIDES];
			struct cost own[SIDES];
			uint64_t unfinished; /* Of those that pass through it. Only report's trees
						count them. */
		};
		struct { /* Of a function in a kernel path. */
			uint64_t calls;
			uint64_t total_ns;
			uint64_t tracing_ns;
		};
	};
};

struct call_tree {
	struct table nodes;
};

typedef int call_order(const struct call_node *a, const struct call_node *b, const void *context);

void call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);
/* The id of the node with this key, which is added if it is new. */
uint32_t call_tree_add(struct call_tree *tree, const struct call_node *key);
/* Links each node's children, in this order and then in that of their arrival. Call it once. */
void call_tree_link(struct call_tree *tree, call_order *order, const void *context);
/* Adds each node's `own` to its `total`, and to that of each of its ancestors. */
void call_tree_sum(struct call_tree *tree);

/* Id 0 is the parent of the roots. */
static inline struct call_node *call_tree_at(const struct call_tree *tree, uint32_t id)
{
	return table_at(&tree->nodes, id);
}

/* The same, but NULL for id 0. */
static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
	return id ? call_tree_at(tree, id) : NULL;
}

#define CALL_TREE_EACH(child, tree, parent)                                                 \
	for (const struct call_node *(child) = call_tree_node(tree, (parent)->first_child); \
	     (child); (child) = call_tree_node(tree, (child)->next_sibling))
