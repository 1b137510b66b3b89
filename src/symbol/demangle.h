#pragma once

#include "base/string_pool.h"

enum demangling {
	DEMANGLE_PARAMETERS = 1 << 0,
	/* Keeps a C++ name's ".cold" or ".part.0", since an offset counts from that piece's start.
	 */
	DEMANGLE_PIECE = 1 << 1,
};

/* A symbol as people write it: C++ without its parameters, Rust without its hash. To be freed. */
char *demangle_text(const char *symbol, unsigned options);
/* Interns that, with no options. */
string_id demangle(struct strings *strings, const char *symbol);
