/* Tracks which threads are judged when, and polls /proc to bound their untraced faults. */
#pragma once

#include "cmd/check/thread_bounds.h"
#include "live/session/target.h"
#include "trace/trace.h"

/* What is judged. */
struct scope {
	const char *thread; /* A glob for threads' names, or NULL for all. */
	uint64_t after_ns; /* Since a thread took such a name, or else since the trace began. */
};

struct counter_poller;

/* `target` is NULL for a saved input. Counters are read only if `reads_counters`. */
struct counter_poller *counter_poller_create(struct trace *trace, const struct scope *scope,
					     const struct target *target, bool reads_counters);
void counter_poller_destroy(struct counter_poller *poller);

void counter_poller_notice(struct counter_poller *poller, const struct notice *notice);
/* Whether the fault is judged. */
bool counter_poller_fault(struct counter_poller *poller, const struct fault *fault);
/* For a NOTICE_HIDDEN: how much of its call is judged. */
enum overlap { OVERLAP_NONE, OVERLAP_PART, OVERLAP_WHOLE };
enum overlap counter_poller_call(struct counter_poller *poller, const struct notice *notice);
void counter_poller_tick(struct counter_poller *poller, uint64_t now_ns);

struct hidden_faults {
	task_id task;
	struct interval faults;
};

struct thread_totals {
	uint64_t matched; /* Threads that were ever in scope, */
	uint64_t judged; /* those of them that stayed until they were judged, */
	uint64_t silent; /* and those of the latter with no traced fault at all. */
	uint64_t judged_ns; /* Summed over them. */
	struct interval hidden[COUNT_KINDS];
	uint64_t untimed_ns; /* The most that traced faults with no duration can have taken. */
	uint64_t suspect_ns; /* The same for those and the hidden ones together. */
	VECTOR(struct hidden_faults) suspects; /* The caller frees this. */
	task_id escaped; /* A thread that ran on untraced, or 0. */
};

/* Once, when the input has ended. */
struct thread_totals counter_poller_close(struct counter_poller *poller);
