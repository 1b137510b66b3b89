/* Adds up faults from perf's rings. It pairs them itself, so that the catalog never grows. */
#include "linux/cgroup_names.h"
#include "live/perf/engine.h"

#include <stdio.h>

#define SWEEP_INTERVAL_NS NS_PER_S

struct known_thread {
	int32_t pid;
	char name[COMMAND_SIZE];
	uint64_t cgroup_id;
	uint64_t address;
	uint64_t entry_ns; /* 0 outside a fault. */
	uint64_t gone_ns; /* When it was found to have ended, or 0. */
};

struct perf_counter {
	struct collector collector;
	struct session *session;
	struct trace *trace;
	struct counts_sink *sink;
	struct map threads;
	struct cgroup_names cgroups;
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t gap_until_ns;
	uint64_t released_ns; /* Every event up to this time has been taken. */
	uint64_t next_sweep_ns;
};

static struct perf_counter *counter_of(struct collector *collector)
{
	return CONTAINER_OF(collector, struct perf_counter, collector);
}

static void set_name(struct known_thread *thread, const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%.*s", COMMAND_SIZE - 1, name);
}

static struct known_thread *new_thread(struct perf_counter *counter, int32_t pid, int32_t tid)
{
	struct known_thread *thread = NEW(struct known_thread);

	thread->pid = pid;
	free(map_get_pointer(&counter->threads, (uint32_t)tid));
	map_set_pointer(&counter->threads, (uint32_t)tid, thread);
	return thread;
}

static struct known_thread *thread_of(struct perf_counter *counter, int32_t pid, int32_t tid)
{
	struct known_thread *thread = map_get_pointer(&counter->threads, (uint32_t)tid);
	struct proc_stat stat;

	if (thread && thread->pid == pid)
		return thread;
	thread = new_thread(counter, pid, tid);
	if (proc_stat(pid, tid, &stat))
		set_name(thread, stat.comm);
	return thread;
}

static void count(struct perf_counter *counter, int32_t pid, uint64_t cgroup_id,
		  enum fault_type type, uint64_t duration_ns)
{
	struct process_counts process = {
		.pid = pid,
		.command = pid == NO_PID ? "" : thread_of(counter, pid, pid)->name,
		.cgroup = cgroup_names_get(&counter->cgroups, cgroup_id, pid),
		.counts = fault_counts_of(type, duration_ns, counter->trace->info.period),
	};

	totals_add_counts(&counter->trace->totals, &process.counts);
	counter->sink->add(counter->sink, &process);
}

/* The thread has moved on. Unless a loss may have taken the completion, there never was one. */
static void leave_fault(struct perf_counter *counter, struct known_thread *thread,
			enum fault_type type)
{
	bool was_open = thread->entry_ns > counter->gap_until_ns;

	thread->entry_ns = 0;
	if (was_open)
		count(counter, thread->pid, thread->cgroup_id, type, UNMEASURED);
}

static void on_entry(struct perf_counter *counter, const struct event *event)
{
	struct known_thread *thread = thread_of(counter, event->pid, event->tid);

	leave_fault(counter, thread, FAULT_UNFINISHED);
	thread->entry_ns = event->time_ns;
	thread->address = event->fault.address;
	thread->cgroup_id = event->fault.cgroup_id;
}

static void on_completion(struct perf_counter *counter, const struct event *event)
{
	struct known_thread *thread = map_get_pointer(&counter->threads, (uint32_t)event->tid);
	uint64_t duration_ns = UNMEASURED;

	/* 32-bit ARM rounds the completion's address down, so match by page. */
	if (thread && thread->entry_ns > counter->gap_until_ns &&
	    thread->entry_ns <= event->time_ns &&
	    (thread->address ^ event->fault.address) < trace_page_size(counter->trace))
		duration_ns = event->time_ns - thread->entry_ns;
	if (thread)
		thread->entry_ns = 0;
	count(counter, event->pid, event->fault.cgroup_id, event->fault.type, duration_ns);
}

static void on_fork(struct perf_counter *counter, const struct event *event)
{
	if (event->parent.tid <= 0 || event->parent.tid == event->tid)
		return;

	const struct known_thread *parent =
		thread_of(counter, event->parent.pid, event->parent.tid);

	set_name(new_thread(counter, event->pid, event->tid), parent->name);
}

/* Renames may have been lost. A thread that has exited keeps its last known name. */
static void reread_names(struct perf_counter *counter)
{
	struct proc_stat stat;

	MAP_EACH(entry, &counter->threads) {
		struct known_thread *thread = entry->pointer;

		if (proc_stat(thread->pid, (int32_t)entry->key, &stat))
			set_name(thread, stat.comm);
	}
}

static struct error *observe(void *context, const struct event *event)
{
	struct perf_counter *counter = context;
	struct known_thread *thread = map_get_pointer(&counter->threads, (uint32_t)event->tid);
	bool in_window = event->time_ns >= counter->from_ns && event->time_ns <= counter->until_ns;

	if (event->type == EVENT_FAULT_ENTRY && in_window)
		on_entry(counter, event);
	else if ((event->type == EVENT_FAULT_DONE || event->type == EVENT_FAULT) && in_window)
		on_completion(counter, event);
	else if (event->type == EVENT_FORK)
		on_fork(counter, event);
	else if (event->type == EVENT_COMM || event->type == EVENT_EXEC)
		set_name(thread_of(counter, event->pid, event->tid), event->comm);
	else if (event->type == EVENT_EXIT && thread && in_window)
		leave_fault(counter, thread, FAULT_UNFINISHED);
	else if (event->type == EVENT_LOSS)
		counter->gap_until_ns = MAX(counter->gap_until_ns, event->loss.until_ns);
	else if (event->type == EVENT_MAPPINGS_LOST)
		reread_names(counter);
	return NULL;
}

/* Exits are found through /proc: their records may be lost, and faults can follow them. */
static void sweep(struct perf_counter *counter)
{
	id_list gone = { 0 };

	MAP_EACH(entry, &counter->threads) {
		struct known_thread *thread = entry->pointer;

		if (thread->gone_ns && thread->gone_ns < counter->released_ns)
			VECTOR_PUSH(&gone, (int32_t)entry->key);
		else if (!thread->gone_ns && !proc_exists((int32_t)entry->key))
			thread->gone_ns = clock_ns(CLOCK_MONOTONIC);
	}
	VECTOR_EACH(tid, &gone) {
		free(map_get_pointer(&counter->threads, (uint32_t)*tid));
		map_remove(&counter->threads, (uint32_t)*tid);
	}
	VECTOR_FREE(&gone);
}

static struct error *collect(struct collector *collector, struct merger *merger,
			     uint64_t *watermark_ns)
{
	struct perf_counter *counter = counter_of(collector);

	if (counter->released_ns >= counter->next_sweep_ns) {
		sweep(counter);
		counter->next_sweep_ns = counter->released_ns + SWEEP_INTERVAL_NS;
	}
	counter->released_ns = *watermark_ns;
	return NULL;
}

static void activate(struct collector *collector, bool on)
{
	struct perf_counter *counter = counter_of(collector);

	*(on ? &counter->from_ns : &counter->until_ns) = clock_ns(CLOCK_MONOTONIC);
	/* One may fault and end before its faults are read. */
	if (on)
		VECTOR_EACH(pid, &session_events(counter->session)->tracee->processes)
			thread_of(counter, *pid, *pid);
}

static struct error *finish(struct collector *collector)
{
	struct perf_counter *counter = counter_of(collector);
	VECTOR(struct known_thread) open = { 0 };

	/* Copies, because counting may add a process to the map. */
	MAP_EACH(entry, &counter->threads)
		if (((struct known_thread *)entry->pointer)->entry_ns)
			VECTOR_PUSH(&open, *(struct known_thread *)entry->pointer);
	VECTOR_EACH(thread, &open)
		leave_fault(counter, thread, FAULT_UNKNOWN);
	VECTOR_FREE(&open);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct perf_counter *counter = counter_of(collector);

	map_free_pointers(&counter->threads, free);
	cgroup_names_free(&counter->cgroups);
	free(counter);
}

void perf_counts_add(struct session *session, const struct capture_options *options)
{
	struct perf_counter *counter = NEW(struct perf_counter);

	*counter = (struct perf_counter){ .collector = { .collect = collect,
							 .activate = activate,
							 .finish = finish,
							 .destroy = destroy },
					  .session = session,
					  .trace = session_events(session)->trace,
					  .sink = options->counts_sink,
					  .from_ns = UINT64_MAX,
					  .until_ns = UINT64_MAX };
	session_add_collector(session, &counter->collector);
	session_add_observer(session, observe, counter);
	perf_bare_faults_add(session, options);
}
