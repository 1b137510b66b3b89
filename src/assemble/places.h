/* Names the kernel's stacks at which threads wait, work and wake each other. */
#pragma once

#include "trace/event.h"
#include "trace/kernel_waits.h"

enum { PLACE_FRAMES = 32 };

struct place {
	struct kernel_wait wait;
	bool is_whole; /* Its outermost frame has a name. 32-bit ARM's unwinder often loses its way.
			*/
	string_id name; /* See places_find. */
	string_id call; /* Of one that unlocks: its system call, or 0. */
};

/* Set `trace`, and leave the rest at zero. */
struct places {
	struct trace *trace;
	struct map by_hash; /* To one more than an index. */
	VECTOR(struct place) known;
};

/*
 * Threads sleep in few places, and may be preempted or wake others in any. So a place gets its
 * `name`, which stays for good, only if it `sleeps` or is a lock's queue.
 */
struct place places_find(struct places *places, const struct callchain *stack, bool sleeps);
void places_free(struct places *places);
