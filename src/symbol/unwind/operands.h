/* What an instruction does to memory. Only the common ones of x86-64 and arm64 are known. */
#pragma once

#include "symbol/unwind/machine.h"

enum operand_use { USE_UNKNOWN, USE_READS, USE_WRITES, USE_COPIES };

/* `code` begins with an instruction that has faulted on data, and so has an operand in memory. */
enum operand_use operand_use_of(const struct unwind_machine *machine, struct reader code);
