#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From `start` up to, and not including, `end`. */
struct range {
	uint64_t start;
	uint64_t end;
};

static inline bool range_holds(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* `page_size` is a power of two. */
static inline uint64_t page_above(uint64_t address, uint64_t page_size)
{
	return (address + page_size - 1) & ~(page_size - 1);
}
