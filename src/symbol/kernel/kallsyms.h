/* The functions in a file like /proc/kallsyms. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "symbol/listing.h"
#include "symbol/symbol_table.h"

struct kernel_symbol {
	struct symbol symbol;
	string_id module; /* 0 in the kernel's own image. */
};

struct kallsyms {
	struct symbol_table functions; /* Named by where "name\0module\0" is in `names`. */
	struct buffer names;
	uint64_t anchor_address; /* 0 if that symbol wasn't there. */
};

/* With `anchor_only`, it stops as soon as it has the address of the symbol `anchor`. */
MUST_CHECK struct error *kallsyms_read(struct kallsyms *kallsyms, const char *path,
				       const char *anchor, bool anchor_only);
struct kernel_symbol kallsyms_find(struct kallsyms *kallsyms, uint64_t address,
				   struct strings *strings);
void kallsyms_free(struct kallsyms *kallsyms);
void kallsyms_list(const struct kallsyms *kallsyms, struct name_visitor *visitor);
