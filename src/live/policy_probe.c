/* Marks the faults of threads that have a real-time policy, and so have deadlines. */
#include "live/sources.h"

#include "trace/stage.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

struct policy {
	uint64_t asked_ns;
	bool is_realtime;
};

struct policy_probe {
	struct stage stage;
	struct trace *trace;
	SIDE_TABLE(struct policy) by_task;
};

/* A thread may change its policy at any time, so only an answer from after the fault will do. */
static bool is_realtime(struct policy_probe *probe, const struct fault *fault)
{
	struct catalog *catalog = &probe->trace->catalog;
	struct policy *known = SIDE_AT(&probe->by_task, &catalog->tasks, fault->task);

	if (known->asked_ns > fault->time_ns)
		return known->is_realtime;

	int32_t tid = catalog_task(catalog, fault->task)->tid;
	/* musl's wrapper always fails. A thread that has ended keeps its last answer. */
	long policy = tid > 0 ? syscall(SYS_sched_getscheduler, tid) : -1;

	known->asked_ns = clock_ns(CLOCK_MONOTONIC);
	if (policy >= 0) {
		policy &= ~SCHED_RESET_ON_FORK;
		known->is_realtime =
			policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
	}
	return known->is_realtime;
}

static struct error *examine(struct sink *sink, struct fault *faults, size_t count)
{
	struct policy_probe *probe = CONTAINER_OF(sink, struct policy_probe, stage.sink);

	for (struct fault *fault = faults; fault < faults + count; fault++)
		if (is_realtime(probe, fault))
			fault->watched |= WATCHED_REALTIME;
	return sink_faults(probe->stage.next, faults, count);
}

static void destroy(struct sink *sink)
{
	SIDE_FREE(&CONTAINER_OF(sink, struct policy_probe, stage.sink)->by_task);
	stage_destroy(sink);
}

struct sink *policy_probe_create(struct trace *trace, struct sink *next)
{
	struct policy_probe *probe = stage_create(
		sizeof(*probe), (struct sink){ .faults = examine, .destroy = destroy }, next);

	probe->trace = trace;
	return &probe->stage.sink;
}
