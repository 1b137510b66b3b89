/* A thread's user registers and the top of its stack, as perf samples them for unwinding. */
#pragma once

#include "base/reader.h"

struct stack_sample {
	uint64_t register_mask; /* In perf's numbering for the kernel's architecture. */
	struct reader registers; /* A 64-bit word for each bit of the mask. */
	struct reader bytes; /* From the stack pointer up. */
	bool is_32_bit;
};
