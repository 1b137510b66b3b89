/* The names of an ELF symbol table. Unless they are few, they stay in the file. */
#pragma once

#include "symbol/elf/file.h"
#include "symbol/find/held_file.h"
#include "symbol/symbol_table.h"

#if HAVE_ELF
struct string_table {
	struct held_file *file;
	GElf_Shdr header;
	char *copy; /* Or NULL. */
};

typedef void symbol_visitor(void *context, const struct symbol_entry *entry, const char *name);

void string_table_init(struct string_table *table, struct held_file *file, const GElf_Shdr *header);
void string_table_free(struct string_table *table);
/* "" if it can't be read. */
const char *string_table_at(const struct string_table *table, uint32_t index, struct buffer *room);
/* Visits symbols whose `name` is an index into `table`, reading through that once. */
void string_table_each(const struct string_table *table, const struct symbol_table *symbols,
		       symbol_visitor *visit, void *context);
#endif
