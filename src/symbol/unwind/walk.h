/*
 * Walks one thread's user stack. Each step follows the object's unwind table through the copied
 * bytes where it can. Otherwise it follows the frame pointer, unless the table shows that the
 * function keeps none. A step that can't be trusted ends the walk.
 */
#pragma once

#include "symbol/unwind/cache.h"

struct unwind_request {
	struct unwind_state state;
	/* What the kernel found by frame pointers, from the same registers. May be empty. */
	const uint64_t *chain;
	size_t chain_length;
	bool in_kernel; /* The registers are from the thread's entry into the kernel. */
	bool expects_frame_pointers; /* So they are followed even in a file that can't be read. */
	/* False unless the address is in an executable mapping. */
	bool (*find_code)(void *context, uint64_t address, struct code_place *place);
	void *context;
	/* Sees each frame before it is left, and may end the walk there. May be NULL. */
	bool (*visit)(void *visitor, const struct unwind_state *state,
		      const struct unwind_rule *rule, bool is_interrupted);
	void *visitor;
};

/* Writes at most `limit` addresses, innermost first. `interrupted` marks the non-return ones. */
size_t unwind_walk(struct unwind_cache *cache, struct unwind_request *request, uint64_t *ips,
		   bool *interrupted, size_t limit);
