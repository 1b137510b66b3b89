/* Merges the kernel paths of many faults into one tree for each kind of fault. */
#pragma once

#include "query/call_tree.h"
#include "trace/trace.h"

struct path_tree {
	/* A root has a kind as `address`, and counts faults. `total_ns` may be UNMEASURED. */
	struct call_tree calls;
	bool is_full; /* Some branches found no room. */
};

/* Leaves out calls that are `depth` deep or deeper. */
void path_tree_add(struct path_tree *tree, enum fault_kind kind, const struct kernel_path *path,
		   unsigned depth);
/* Links the nodes, slowest first. Once, after the last path. */
void path_tree_build(struct path_tree *tree);

/* The time that one path spent on tracepoints, or UNMEASURED. */
uint64_t path_tracing_ns(const struct kernel_path *path);
