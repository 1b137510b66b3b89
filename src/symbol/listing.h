/* Every name of one sort that an object has, for telling whether a name can match anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum name_list {
	LIST_FUNCTIONS, /* From symbols, each with its parameters. */
	LIST_VARIABLES,
	LIST_INLINED, /* These three are from DWARF. */
	LIST_CALLERS, /* Functions, inlined or not, once for each call that they make or may make.
		       */
	LIST_LINES,
};

struct listed_name {
	const char *text; /* Valid only during the visit. A name may come many times. */
	const char *callee; /* Of a tail call, unless that is through a pointer. */
	uint64_t address; /* Of a symbol. */
	bool is_tail_call; /* A jump, which leaves no frame. */
	bool may_jump_to_runtime; /* It may end with a jump to memset or the like, which isn't
				     listed. */
	bool is_ifunc; /* The symbol's code only chooses the function that does the work. */
};

struct name_visitor {
	void (*visit)(struct name_visitor *visitor, const struct listed_name *name);
};
