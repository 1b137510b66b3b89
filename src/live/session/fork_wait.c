#include "live/session/fork_wait.h"

#include "base/units.h"
#include "linux/procfs.h"

#include <poll.h>

/* A fork takes about 10 ms for each GiB of small pages. */
#define PATIENCE_NS (500 * NS_PER_MS)

/* The kernel scales the two times to fit their sum, which can move a tick between them. */
enum { SURE_TICKS = 2 };

struct suspect {
	int32_t pid;
	int32_t tid;
	struct proc_stat first;
};

/* A fork's sleeps are all uninterruptible. */
static bool may_be_forking(const struct proc_stat *stat)
{
	return stat->state == 'R' || stat->state == 'D';
}

static bool has_moved_on(const struct suspect *suspect)
{
	struct proc_stat now;

	return !proc_stat(suspect->pid, suspect->tid, &now) || !may_be_forking(&now) ||
	       now.minor + now.major != suspect->first.minor + suspect->first.major ||
	       now.user_ticks >= suspect->first.user_ticks + SURE_TICKS;
}

void fork_wait(const id_list *processes)
{
	VECTOR(struct suspect) suspects = { 0 };
	id_list tids = { 0 };
	struct proc_stat stat;

	VECTOR_EACH(pid, processes) {
		tids.count = 0;
		proc_list_threads(*pid, &tids);
		VECTOR_EACH(tid, &tids)
			if (proc_stat(*pid, *tid, &stat) && may_be_forking(&stat))
				VECTOR_PUSH(&suspects, (struct suspect){ *pid, *tid, stat });
	}

	uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;

	while (suspects.count && clock_ns(CLOCK_MONOTONIC) < until_ns) {
		poll(NULL, 0, 1);
		for (size_t i = suspects.count; i--;)
			if (has_moved_on(&suspects.items[i]))
				suspects.items[i] = suspects.items[--suspects.count];
	}
	VECTOR_FREE(&suspects);
	VECTOR_FREE(&tids);
}
