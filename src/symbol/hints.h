/* The closing remarks: why names are missing, and what would bring them. */
#pragma once

#include "symbol/binary.h"

/* One object, and how many faults were shown without a function of its. */
struct shortfall {
	struct binary *binary;
	uint64_t faults;
	bool lacks_source; /* There is no list of kernel symbols, or no map from the JIT. */
};

/* Sorts `shortfalls`. `all_faults` is what their faults are a part of. */
void hints_give(struct finder *finder, struct shortfall *shortfalls, size_t count,
		uint64_t all_faults);
