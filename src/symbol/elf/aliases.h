/* Symbols that cover the same bytes: other names for one function, or functions folded into one. */
#pragma once

#include "symbol/symbol_table.h"

enum rank { RANK_LABEL, RANK_LOCAL, RANK_WEAK, RANK_GLOBAL };

struct alias {
	char *name; /* Mangled, and owned. */
	unsigned rank;
};

struct aliases {
	struct alias items[MAX_COVERING];
	size_t count;
};

#define AUTO_ALIASES CLEANUP(aliases_free) struct aliases

/* The name that people know, or with `as_perf` the one that perf gives. */
const char *aliases_choose(const struct aliases *aliases, bool as_perf);
/* Whether they look like different functions, which a compiler or a linker found to be equal. */
bool aliases_look_folded(const struct aliases *aliases);
void aliases_free(struct aliases *aliases);
