/* The names of the functions in DWARF, spelt as their symbols would be. */
#pragma once

#include "base/string_pool.h"
#include "symbol/elf/debug_sections.h"
#include "symbol/listing.h"

#if HAVE_ELF
/* All zeros at first, but for `sections` and `as_perf`. */
struct dwarf_names {
	struct debug_sections *sections;
	struct strings texts;
	struct map by_declaration;
	bool as_perf; /* A C++ function that has no linkage name is left without its scopes. */
};

/* Of a function or an inlined call; or NULL. */
const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function);
/* For LIST_INLINED and LIST_CALLERS. */
void dwarf_names_list(struct dwarf_names *names, Dwarf_Die *unit, enum name_list list,
		      struct name_visitor *visitor);
void dwarf_names_free(struct dwarf_names *names);
#endif
