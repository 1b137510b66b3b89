/* The blocks that a program has allocated and not yet freed, with the call that made each. */
#pragma once

#include "assemble/address_space.h"
#include "trace/allocation_event.h"

/* A fork inherits it, and an exec resets it. */
struct live_blocks {
	struct address_space space; /* Of an area, only the range and the allocation are used. */
	struct range helper; /* The code of pgflt's library, */
	struct range callers; /* and the part of it that calls the allocator. */
	bool has_own_allocator; /* That has been counted. */
	bool is_sandboxed; /* No free will be told of. */
	bool is_awaited; /* The program has begun, and the library hasn't spoken. */
};

/* A thread's latest call for a block. */
struct allocating_call {
	uint64_t mark;
	struct allocation allocation;
	struct range old; /* The block that it may replace, */
	struct allocation old_allocation; /* and whose that was. */
	bool is_open;
};

/* The programs whose allocations weren't all seen, by enum allocation_reach. */
struct unreached {
	uint64_t programs[REACHES];
	char example[REACHES][16];
};
