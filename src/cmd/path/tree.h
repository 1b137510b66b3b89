/* Merges the kernel paths of many faults into one tree for each kind of fault. */
#pragma once

#include "trace/trace.h"

struct path_node {
	/* The key. A kind's node has no parent, and the kind as `address`. */
	uint64_t address; /* Where the function has no name. */
	uint32_t parent;
	string_id function;

	uint32_t first_child; /* Children go from the slowest to the fastest. */
	uint32_t next_sibling;
	uint16_t flags; /* enum call_flags */
	uint64_t calls; /* For a kind, its faults. */
	uint64_t total_ns; /* UNMEASURED if no call was timed. For a kind, that of its roots. */
	uint64_t tracing_ns; /* For a kind: how much of that was spent on tracepoints. */
};

struct path_tree {
	struct table nodes;
	uint32_t first_kind;
	bool is_full; /* Some branches found no room. */
};

void path_tree_init(struct path_tree *tree);
void path_tree_free(struct path_tree *tree);
/* Leaves out calls that are `depth` deep or deeper. */
void path_tree_add(struct path_tree *tree, enum fault_kind kind, const struct kernel_path *path,
		   unsigned depth);
/* Links the nodes. Once, after the last path. */
void path_tree_build(struct path_tree *tree);

/* NULL for id 0. */
static inline const struct path_node *path_tree_node(const struct path_tree *tree, uint32_t id)
{
	return id ? table_at(&tree->nodes, id) : NULL;
}

/* The time that one path spent on tracepoints, or UNMEASURED. */
uint64_t path_tracing_ns(const struct kernel_path *path);
