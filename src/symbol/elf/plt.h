#pragma once

#include "symbol/symbol_table.h"

/* "memcpy@plt" for the stub at `address`, decoded since linkers order stubs differently. */
struct symbol elf_plt_find(int fd, uint64_t address, struct strings *strings);
