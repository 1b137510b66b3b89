#include "classify/joint_waits.h"

/* With one end of each fault unknown, two that are this close may have overlapped. */
#define UNTIMED_REACH_NS NS_PER_S

enum { SET_BITS = 11, SETS = 1 << SET_BITS, WAYS = 4 };

struct page_wait {
	uint64_t page;
	uint64_t began_ns;
	uint64_t duration_ns;
	uint32_t image;
	int32_t tid;
};

/* Nearly every fault finds its set idle, and then touches only `busy_until_ns` and the first way.
 */
struct wait_table {
	uint64_t busy_until_ns[SETS];
	struct page_wait ways[WAYS][SETS];
};

void joint_waits_free(struct joint_waits *waits)
{
	free(waits->table);
}

/* Neighbouring pages get neighbouring sets, which keeps a sweep in the cache. */
static size_t set_of(const struct task *task, uint64_t page)
{
	return (size_t)((page + (page >> SET_BITS) * 41 + (uint64_t)task->image * 331) % SETS);
}

static uint64_t reach_of(uint64_t began_ns, uint64_t duration_ns)
{
	return began_ns + (duration_ns == UNMEASURED ? UNTIMED_REACH_NS : duration_ns);
}

void joint_waits_add(struct joint_waits *waits, const struct task *task, uint64_t page,
		     const struct fault *fault)
{
	struct wait_table *table = waits->table = waits->table ?: NEW(struct wait_table);
	size_t set = set_of(task, page);
	struct page_wait *oldest = &table->ways[0][set];

	for (size_t way = 1; way < WAYS && fault->time_ns < table->busy_until_ns[set]; way++) {
		struct page_wait *wait = &table->ways[way][set];

		if (reach_of(wait->began_ns, wait->duration_ns) <
		    reach_of(oldest->began_ns, oldest->duration_ns))
			oldest = wait;
	}
	*oldest = (struct page_wait){ page, fault->time_ns, fault->duration_ns, task->image,
				      task->tid };
	table->busy_until_ns[set] =
		MAX(table->busy_until_ns[set], reach_of(fault->time_ns, fault->duration_ns));
}

enum recurrence joint_waits_judge(const struct joint_waits *waits, const struct task *task,
				  uint64_t page, const struct fault *fault)
{
	enum recurrence recurrence = RECURRENCE_CERTAIN;
	size_t set = set_of(task, page);

	if (!waits->table || fault->time_ns >= waits->table->busy_until_ns[set])
		return recurrence;
	for (size_t way = 0; way < WAYS; way++) {
		const struct page_wait *wait = &waits->table->ways[way][set];

		/* A fault that lasts long comes after ones that began later. */
		if (wait->page != page || wait->image != task->image || wait->tid == task->tid ||
		    fault->time_ns >= reach_of(wait->began_ns, wait->duration_ns) ||
		    wait->began_ns >= reach_of(fault->time_ns, fault->duration_ns))
			continue;
		if (wait->duration_ns != UNMEASURED)
			return RECURRENCE_JOINT;
		recurrence = RECURRENCE_DOUBTFUL;
	}
	return recurrence;
}
