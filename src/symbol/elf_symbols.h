#pragma once

#include "symbol/layout.h"
#include "symbol/symbol_table.h"

/* Adds what .symtab and .dynsym hold. A damaged file gives what can be read of it. */
void elf_read_symbols(int fd, struct symbol_table *functions, struct symbol_table *variables);
void elf_read_sections(int fd, struct strings *strings, struct layout *layout);
