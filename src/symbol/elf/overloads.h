/* Tells which C++ functions of one symbol table differ only in their parameters. */
#pragma once

#include "symbol/elf/string_table.h"

#if HAVE_ELF
/* All zeros at first. */
struct overloads {
	/* Names in the string table. Each starts at a hash that all of its overloads have too. */
	struct symbol_table by_prefix;
	struct map seen_prefixes;
	struct map
		first_symbols; /* From the hash of a plain name to a place in the string table. */
	bool is_indexed;
};

bool overloads_include(struct overloads *overloads, const struct string_table *strings,
		       const struct symbol_table *functions, const char *symbol);
void overloads_free(struct overloads *overloads);
#endif
