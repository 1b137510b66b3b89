/* A cap on the process's memory, past which one thread's allocations call their handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_cap {
	uint64_t bytes; /* 0 for none. */
	uint64_t unmeasured; /* Allocated since the last measurement. */
	bool was_reached;
	struct memory_cap *outer;
};

/* It binds the calling thread until it is left. Caps nest. Leaving an unentered one is fine. */
void memory_cap_enter(struct memory_cap *cap, uint64_t bytes);
void memory_cap_leave(const struct memory_cap *cap);
/* It measures only now and then, so it may be a few megabytes late. */
bool memory_cap_allows(size_t wanted);
/* The cap, once it has refused something; else 0. */
uint64_t memory_cap_reached(void);
