/* What the library that --allocations loads into a program tells of it. */
#pragma once

#include <stdint.h>

/* The name of that library's file, which is in memory alone. */
#define ALLOCATION_HELPER "pgflt-allocations"

enum allocation_action {
	/* The library is in a new program, or leaves off. Its code is at `address`, for `size`. */
	ALLOCATION_START,
	/* A thread asks for `size`, in place of the block at `address` unless that is 0. */
	ALLOCATION_CALL,
	/* It got the block at `address`, for `size`. With 0, it keeps the one that it had. */
	ALLOCATION_RETURN,
	/* It may have left the call by an exception. */
	ALLOCATION_THROW,
	/* The block at `address` is about to be freed, */
	ALLOCATION_FREE,
	/* or all from there, for `size`. */
	ALLOCATION_UNMAP,
	ALLOCATION_ACTIONS,
};

/* How much of a program's allocating is seen. */
enum allocation_reach {
	REACH_NONE,
	REACH_ALL,
	REACH_MAPPINGS, /* The allocator is part of the program. */
	REACH_SANITIZED,
	REACH_REFUSED, /* Its tables of symbols couldn't be changed. */
	REACH_SANDBOXED, /* It is about to set a seccomp filter, and the library falls silent. */
	REACHES,
};

struct allocation_step {
	uint32_t action; /* enum allocation_action */
	uint32_t reach; /* At a start: enum allocation_reach. */
	uint64_t address;
	uint64_t size;
	/* Ties a return to its call. At a start, the code that calls the allocator is here, */
	uint64_t mark;
	uint64_t mark_size; /* for this many bytes. */
};
