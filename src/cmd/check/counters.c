#include "cmd/check/counters.h"

static struct counts counts_of(uint64_t minor, uint64_t major)
{
	return (struct counts){ { [COUNT_ALL] = minor + major, [COUNT_MAJOR] = major } };
}

static bool read_thread(int32_t pid, int32_t tid, struct thread_counters *thread)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	struct proc_stat stat;

	if (!proc_stat(pid, tid, &stat))
		return false;
	*thread = (struct thread_counters){
		tid,
		stat.is_exiting,
		{ began_ns, clock_ns(CLOCK_MONOTONIC), counts_of(stat.minor, stat.major) },
	};
	return true;
}

/*
 * A process's count includes its exited threads. If the live threads' counts are the same before
 * and after reading it, the difference is exactly the exited threads'.
 */
static bool subtract_living(int32_t pid, struct process_counters *counters)
{
	struct thread_counters again;

	VECTOR_EACH(thread, &counters->threads) {
		const struct counts *counts = &thread->reading.counts;

		if (!read_thread(pid, thread->tid, &again) ||
		    memcmp(&again.reading.counts, counts, sizeof(*counts)) != 0)
			return false;
		for (size_t kind = 0; kind < COUNT_KINDS; kind++)
			if (__builtin_sub_overflow(counters->departed.counts.of[kind],
						   counts->of[kind],
						   &counters->departed.counts.of[kind]))
				return false;
	}
	return true;
}

bool counters_read(int32_t pid, struct process_counters *counters)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	struct thread_counters thread;
	id_list tids = { 0 };
	struct proc_stat stat;

	counters->threads.count = 0;
	proc_list_threads(pid, &tids);
	VECTOR_EACH(tid, &tids)
		if (read_thread(pid, *tid, &thread))
			VECTOR_PUSH(&counters->threads, thread);
	VECTOR_FREE(&tids);
	/* In state X it is being reaped, and its parent's count may include it already. */
	if (!proc_stat(pid, NO_PID, &stat) || stat.state == 'X')
		return false;
	counters->start_time = stat.start_time;
	counters->parent = stat.parent;
	counters->departed.counts = counts_of(stat.minor, stat.major);
	counters->knows_departed =
		stat.threads == counters->threads.count && subtract_living(pid, counters);
	counters->reaped.counts = counts_of(stat.children_minor, stat.children_major);
	counters->reaped.began_ns = counters->departed.began_ns = began_ns;
	counters->reaped.ended_ns = counters->departed.ended_ns = clock_ns(CLOCK_MONOTONIC);
	return true;
}
