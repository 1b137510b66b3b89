/* What a runtime's list says of one address. */
#pragma once

#include "base/units.h"

#include <stdbool.h>

#define MAX_JIT_CODE_SIZE (256 * MIB)

enum { MAX_JIT_ENTRIES = 4000000, MAX_JIT_NAME = 1024 };

/* Its texts last until the list is next read. */
struct jit_code {
	uint64_t start;
	uint64_t size;
	const char *name; /* Or NULL. */
	const char *file; /* Or NULL. */
	uint32_t line;
	uint32_t turn; /* In a jitdump: 1 for the first code at the address, and so on. */
	bool is_ambiguous; /* Several functions were there, and nothing tells when. */
	bool is_inherited;
};
