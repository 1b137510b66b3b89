#include "live/bpf/hidden_audit.h"

/* Plus one, or 0 if it is gone. */
static uint64_t read_count(uint64_t tid)
{
	struct proc_stat stat;

	return proc_stat((int32_t)tid, (int32_t)tid, &stat) ? stat.minor + stat.major + 1 : 0;
}

static void expect(struct hidden_audit *audit, const id_list *tids)
{
	VECTOR_EACH(tid, tids) {
		uint64_t count = read_count((uint32_t)*tid);

		if (count)
			map_set(&audit->expected, (uint32_t)*tid, count);
	}
}

void hidden_audit_begin(struct hidden_audit *audit)
{
	const struct tracee *tracee = audit->tracee;
	id_list tids = { 0 };

	audit->began_ns = clock_ns(CLOCK_MONOTONIC);
	/* These were born during a delay. */
	MAP_EACH(entry, &audit->expected)
		VECTOR_PUSH(&tids, (int32_t)entry->key);
	map_free(&audit->expected);
	if (tracee->target->kind == TARGET_COMMAND)
		VECTOR_PUSH(&tids, tracee->launch.pid);
	expect(audit, tracee->target->kind == TARGET_THREADS ? &tracee->target->ids : &tids);
	VECTOR_EACH(pid, &tracee->processes) {
		tids.count = 0;
		if (tracee->target->kind != TARGET_THREADS && *pid != getpid())
			proc_list_threads(*pid, &tids);
		expect(audit, &tids);
	}
	VECTOR_FREE(&tids);
}

static void end_run(struct hidden_audit *audit)
{
	uint64_t expected = map_get(&audit->expected, (uint32_t)audit->last_tid);

	if (expected)
		map_set(&audit->expected, (uint32_t)audit->last_tid, expected + audit->last_faults);
	audit->last_faults = 0;
}

static void add_faults(struct hidden_audit *audit, int32_t tid, uint64_t faults)
{
	if (tid != audit->last_tid)
		end_run(audit);
	audit->last_tid = tid;
	audit->last_faults += faults;
}

void hidden_audit_observe(struct hidden_audit *audit, const struct event *event)
{
	if (event->type == EVENT_FAULT_DONE || event->type == EVENT_FAULT) {
		add_faults(audit, event->tid, event->fault.weight);
	} else if (event->type == EVENT_HIDDEN) {
		add_faults(audit, event->tid, hidden_call_faults(&event->hidden.call));
	} else if (event->type == EVENT_EXIT) {
		map_remove(&audit->expected, (uint32_t)event->tid);
	} else if (event->type == EVENT_FORK && event->time_ns >= audit->began_ns &&
		   tracee_inherits(audit->tracee) && event->pid != getpid()) {
		end_run(audit);
		map_set(&audit->expected, (uint32_t)event->tid, 1);
	}
}

void hidden_audit_compare(struct hidden_audit *audit, int32_t tid, uint64_t count)
{
	end_run(audit);

	uint64_t expected = map_get(&audit->expected, (uint32_t)tid);

	audit->found_more |= audit->began_ns && expected && count >= expected;
}

void hidden_audit_end(struct hidden_audit *audit)
{
	MAP_EACH(entry, &audit->expected) {
		uint64_t count = read_count(entry->key);

		if (count)
			map_set(&audit->at_end, entry->key, count);
	}
}

bool hidden_audit_finish(struct hidden_audit *audit)
{
	const struct trace *trace = audit->tracee->trace;

	MAP_EACH(entry, &audit->at_end)
		hidden_audit_compare(audit, (int32_t)entry->key, entry->value - 1);
	/* Otherwise ordinary faults are missing too, and the trace says so already. */
	return audit->found_more && !trace_lacks(trace, GAPS_BETWEEN_FAULTS) && !trace->totals.lost;
}

void hidden_audit_free(struct hidden_audit *audit)
{
	map_free(&audit->expected);
	map_free(&audit->at_end);
}
