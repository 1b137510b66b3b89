/* Stacks merged by name, not by id, so that one tree can hold two traces side by side. */
#pragma once

#include "query/call_tree.h"
#include "query/stack_totals.h"

enum flame_type { FLAME_USER, FLAME_KERNEL, FLAME_COMMAND, FLAME_NO_STACK };
enum { FLAME_ROOT = 1 };

struct flames {
	struct strings names;
	struct call_tree
		tree; /* A node's `function` is one of `names`, and its `flags` a flame_type. */
};

#define AUTO_FLAMES CLEANUP(flames_free) struct flames

void flames_init(struct flames *flames);
void flames_free(struct flames *flames);
/* `leaves`, unless NULL, gets the node of each total, by its id. */
void flames_add(struct flames *flames, const struct stack_totals *totals, enum side side,
		uint32_t *leaves);
/* Once, after the last add: sums the totals and links the children. */
void flames_finish(struct flames *flames);

static inline struct call_node *flames_at(const struct flames *flames, uint32_t id)
{
	return call_tree_at(&flames->tree, id);
}
