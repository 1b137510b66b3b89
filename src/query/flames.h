/*
 * Stacks merged by name, from the command down to the code that faulted. Names are text, not ids,
 * so one tree can hold two traces side by side. A single trace is SIDE_NEW.
 */
#pragma once

#include "cmd/diff/difference.h"
#include "query/stack_totals.h"

enum flame_type { FLAME_USER, FLAME_KERNEL, FLAME_COMMAND, FLAME_NO_STACK };
enum { FLAME_ROOT = 1 };

struct flame_weight {
	uint64_t faults;
	uint64_t stall_ns;
};

/* A node's id is greater than its parent's. */
struct flame {
	uint32_t parent;
	string_id name; /* Printable. */

	uint32_t type; /* enum flame_type */
	uint32_t depth;
	uint32_t first_child; /* Children go in the order of their names. */
	uint32_t next_sibling;
	struct flame_weight own[SIDES];
	struct flame_weight total[SIDES];
};

struct flames {
	struct strings names;
	struct table nodes;
};

#define AUTO_FLAMES CLEANUP(flames_free) struct flames

void flames_init(struct flames *flames);
void flames_free(struct flames *flames);
/* `leaves`, unless NULL, gets the node of each total, by its id. */
void flames_add(struct flames *flames, const struct stack_totals *totals, enum side side,
		uint32_t *leaves);
/* Once, after the last add: sums the totals and links the children. */
void flames_finish(struct flames *flames);

static inline struct flame *flames_at(const struct flames *flames, uint32_t id)
{
	return table_at(&flames->nodes, id);
}

static inline uint64_t flame_value(struct flame_weight weight, bool by_stall)
{
	return by_stall ? weight.stall_ns : weight.faults;
}
