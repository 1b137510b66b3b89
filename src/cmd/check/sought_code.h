/* What the traced objects hold of the functions that one comparison asks for. */
#pragma once

#include "query/filter.h"

enum holding {
	HOLDING_SEARCHED = 1 << 0,
	HOLDING_IS_READABLE = 1 << 1, /* Some of its symbols could be listed. */
	HOLDING_HAS_DWARF = 1 << 2,
	HOLDING_MATCH = 1 << 3, /* A symbol matches, */
	HOLDING_BARE_MATCH = 1 << 4, /* which DWARF doesn't describe, */
	HOLDING_IFUNC_MATCH = 1 << 5, /* or whose work is done by a function of another name. */
	HOLDING_SEARCHED_CALLS = 1 << 6,
	HOLDING_SEARCHED_INLINED = 1 << 7,
	HOLDING_INLINED_MATCH = 1 << 8,
};

/* Set the first two, and zero the rest. */
struct sought_code {
	struct trace *trace;
	const struct filter_node *node;
	struct map holdings; /* By object. */
	struct strings ifuncs;
	struct strings tail_callees;
	struct strings jumpers; /* Those that match, and may end with a jump. */
	size_t catalog_size; /* When `in_runtime` and `in_program` were last worked out. */
	bool in_runtime;
	bool in_program;
	bool makes_calls;
	bool makes_tail_calls;
	bool may_jump_to_runtime;
};

/* Bits of enum holding. */
unsigned sought_code_holding(struct sought_code *sought, object_id object);
/* Whether it is in an object of object_is_runtime; or in another, and in none of those. */
bool sought_code_is_runtimes(struct sought_code *sought);
bool sought_code_is_programs(struct sought_code *sought);
bool sought_code_is_inlined_in(struct sought_code *sought, object_id object);
/* Whether DWARF shows that it calls nothing, so that it is never among a fault's callers. */
bool sought_code_is_leaf(struct sought_code *sought);
/* Whether it ends by jumping to `callee`, or with NULL to any function. */
bool sought_code_tail_calls(struct sought_code *sought, const char *callee);
/* Whether it may be the runtime's, or end with a jump there that nothing lists. */
bool sought_code_may_enter_runtime(struct sought_code *sought);
/* Whether `function`, or with NULL any that matches, may end with a jump to another. */
bool sought_code_may_jump_from(struct sought_code *sought, const char *function);
void sought_code_free(struct sought_code *sought);
