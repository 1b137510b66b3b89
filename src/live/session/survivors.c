#include "live/session/survivors.h"

#include "base/units.h"
#include "linux/procfs.h"

/* Often enough that a member's number is seldom given to a stranger first. */
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)

void survivors_add(struct survivors *survivors, int32_t pid)
{
	map_set(&survivors->members, (uint32_t)pid, 1);
	survivors->empty_ns = 0;
	survivors->are_gone = false;
}

/* It asks the kernel, because a record of an exit may be lost, or be only the first thread's. */
static void forget_the_dead(struct survivors *survivors, bool all)
{
	id_list dead = { 0 };
	bool found_one = false;

	MAP_EACH(entry, &survivors->members) {
		int32_t pid = (int32_t)entry->key;

		if (!proc_exists(pid) || (!found_one && !proc_is_running(pid)))
			VECTOR_PUSH(&dead, pid);
		else
			found_one = true;
		if (found_one && !all)
			break;
	}
	VECTOR_EACH(pid, &dead)
		map_remove(&survivors->members, (uint32_t)*pid);
	VECTOR_FREE(&dead);
}

void survivors_advance(struct survivors *survivors, uint64_t watermark_ns)
{
	bool sweeps = watermark_ns >= survivors->next_sweep_ns;

	forget_the_dead(survivors, sweeps);
	if (sweeps)
		survivors->next_sweep_ns = watermark_ns + SWEEP_INTERVAL_NS;
	if (!survivors->members.count && !survivors->empty_ns)
		survivors->empty_ns = clock_ns(CLOCK_MONOTONIC);
	survivors->are_gone = survivors->empty_ns && watermark_ns >= survivors->empty_ns;
}

void survivors_free(struct survivors *survivors)
{
	map_free(&survivors->members);
}
