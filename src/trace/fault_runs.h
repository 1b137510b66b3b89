/* Faults come in long runs that differ only in times and addresses, so work is done once a run. */
#pragma once

#include "trace/fault.h"

_Static_assert(offsetof(struct fault, weight) == 5 * sizeof(uint64_t),
	       "a fault's times and addresses come first");

/* How many faults, from the first on, are equal in every member from `weight` on. */
static inline size_t fault_run_length(const struct fault *faults, size_t count)
{
	enum { FROM = offsetof(struct fault, weight), WORD = sizeof(uint32_t) };
	size_t length = 1;

	for (; length < count; length++) {
		uint32_t difference = 0;

		/* Unrolled, where a call to memcmp would cost more than it compares. */
#pragma GCC unroll 16
		for (size_t at = FROM; at < offsetof(struct fault, release) + WORD; at += WORD) {
			uint32_t first, other;

			memcpy(&first, (const char *)faults + at, WORD);
			memcpy(&other, (const char *)&faults[length] + at, WORD);
			difference |= first ^ other;
		}
		if (difference)
			break;
	}
	return length;
}
