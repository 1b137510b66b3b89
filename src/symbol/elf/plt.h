#pragma once

#include "symbol/symbol_table.h"

/*
 * "memcpy@plt" for the stub at `address`, on x86 and arm64. The stub's own instructions say which
 * slot it jumps through, since linkers don't all keep stubs in the order of their relocations.
 */
struct symbol elf_plt_find(int fd, uint64_t address, struct strings *strings);
