/* One symbol table of an ELF file. Its names stay in the file until they are asked for. */
#pragma once

#include "symbol/find/held_file.h"
#include "symbol/listing.h"
#include "symbol/symbol_table.h"
#include "trace/forgetting.h"

enum symbol_class { SYMBOL_FUNCTION, SYMBOL_VARIABLE, SYMBOL_CLASSES };

struct elf_symbols;

/* Reads .dynsym or .symtab; NULL if there is none. The file must outlive the result. */
struct elf_symbols *elf_symbols_read(struct held_file *file, bool dynamic, bool as_perf);
void elf_symbols_destroy(struct elf_symbols *symbols);
void elf_symbols_keep_strings(const struct elf_symbols *symbols, struct trace *trace);
/* False for NULL, and after strip -x. */
bool elf_symbols_have_locals(const struct elf_symbols *symbols);
/* The innermost symbol that covers `address`, under the plainest of its names. */
struct symbol elf_symbols_find(struct elf_symbols *symbols, enum symbol_class class,
			       uint64_t address, struct strings *strings);
void elf_symbols_list(struct elf_symbols *symbols, enum symbol_class class,
		      struct name_visitor *visitor);
/* Lists those that cover `address`, up to MAX_COVERING, and counts them. */
size_t elf_symbols_list_at(struct elf_symbols *symbols, enum symbol_class class, uint64_t address,
			   struct name_visitor *visitor);
