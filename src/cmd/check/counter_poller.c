#include "cmd/check/counter_poller.h"

#include <fnmatch.h>

/* Far longer than the pipeline holds a fault back for the sake of order. */
#define DELIVERY_NS NS_PER_S

/* Reading counters may take one part in this many of the time. */
enum { READING_SHARE = 8 };

struct process_entry;

struct thread_entry {
	struct thread_bounds bounds;
	struct process_entry *process;
	int32_t tid;
	task_id task; /* 0 while only /proc has shown it. */
	bool is_traced;
	bool is_in_scope;
	uint64_t named_ns; /* When it last came into scope. */
	uint64_t listed_ns; /* When /proc last showed it. */
	uint64_t exec_ns; /* When an exec last renamed it. */
};

struct process_entry {
	int32_t pid;
	struct process_entry *parent; /* NULL unless it is traced too, and is still the parent. */
	struct map threads; /* By tid. */
	struct exited_counts departed;
	struct exited_counts reaped;
	struct exited_task exited_task;
	uint64_t start_time;
	uint64_t listed_ns;
	uint64_t exit_ns;
	uint64_t gone_ns; /* When /proc was first without it. */
};

struct counter_poller {
	struct trace *trace;
	struct scope scope;
	const struct target *target;
	bool reads_counters;
	VECTOR(struct process_entry *) processes; /* Parents come before their children. */
	VECTOR(struct thread_entry *) threads;
	SIDE_TABLE(struct thread_entry *) by_task;
	struct map by_pid;
	struct process_counters counters;
	uint64_t next_reading_ns;
	bool has_begun;
};

static struct process_entry *add_process(struct counter_poller *poller, int32_t pid,
					 struct process_entry *parent, bool is_newborn)
{
	struct process_entry *process = NEW(struct process_entry);

	process->pid = pid;
	process->parent = parent;
	exited_counts_init(&process->departed, &process->exited_task, is_newborn);
	exited_counts_init(&process->reaped, &process->exited_task, is_newborn);
	VECTOR_PUSH(&poller->processes, process);
	map_set_pointer(&poller->by_pid, (uint32_t)pid, process);
	return process;
}

static struct process_entry *process_of(struct counter_poller *poller, int32_t pid)
{
	return map_get_pointer(&poller->by_pid, (uint32_t)pid)
		       ?: add_process(poller, pid, NULL, false);
}

static struct thread_entry *add_thread(struct counter_poller *poller, struct process_entry *process,
				       int32_t tid)
{
	struct thread_entry *thread = NEW(struct thread_entry);
	const struct target *target = poller->target;

	thread->process = process;
	thread->tid = tid;
	thread->is_traced =
		!target || target->kind != TARGET_THREADS || id_list_has(&target->ids, tid);
	VECTOR_PUSH(&poller->threads, thread);
	map_set_pointer(&process->threads, (uint32_t)tid, thread);
	return thread;
}

static struct thread_entry *thread_in(struct counter_poller *poller, struct process_entry *process,
				      int32_t tid)
{
	return map_get_pointer(&process->threads, (uint32_t)tid)
		       ?: add_thread(poller, process, tid);
}

static void read_process(struct counter_poller *poller, struct process_entry *process,
			 uint64_t now_ns)
{
	struct process_counters *counters = &poller->counters;

	if (!counters_read(process->pid, counters) ||
	    (process->listed_ns && counters->start_time != process->start_time)) {
		process->gone_ns = clock_ns(CLOCK_MONOTONIC);
		return;
	}
	process->start_time = counters->start_time;
	process->listed_ns = counters->reaped.began_ns;
	if (process->parent && process->parent->pid != counters->parent)
		process->parent = NULL;
	exited_counts_note(&process->reaped, &counters->reaped);
	if (counters->knows_departed)
		exited_counts_note(&process->departed, &counters->departed);
	VECTOR_EACH(read, &counters->threads) {
		struct thread_entry *thread = thread_in(poller, process, read->tid);

		thread->listed_ns = counters->knows_departed ? counters->departed.ended_ns
							     : read->reading.began_ns;
		thread_bounds_add_reading(&thread->bounds, read);
		thread_bounds_advance(&thread->bounds, now_ns - MIN(now_ns, DELIVERY_NS));
	}
}

static void read_counters(struct counter_poller *poller, uint64_t now_ns)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	/* Children first: a reaped child's counts move to its parent, which is read after it. */
	for (size_t i = poller->processes.count; i--;)
		if (!poller->processes.items[i]->gone_ns)
			read_process(poller, poller->processes.items[i], now_ns);
	poller->next_reading_ns =
		now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * READING_SHARE;
}

struct counter_poller *counter_poller_create(struct trace *trace, const struct scope *scope,
					     const struct target *target, bool reads_counters)
{
	struct counter_poller *poller = NEW(struct counter_poller);
	uint64_t pid;

	*poller = (struct counter_poller){
		.trace = trace, .scope = *scope, .target = target, .reads_counters = reads_counters
	};
	if (!reads_counters)
		return poller;
	/* An attached thread's counter isn't 0, so read it once before tracing begins. */
	VECTOR_EACH(id, &target->ids)
		if (proc_status_number(*id, "Tgid", &pid))
			process_of(poller, (int32_t)pid);
	read_counters(poller, 0);
	return poller;
}

/* A span can't start before the trace does. */
static void open_span(struct counter_poller *poller, struct thread_entry *thread, uint64_t named_ns)
{
	uint64_t start_ns = poller->trace->info.start_ns;
	uint64_t since_ns = poller->scope.thread && named_ns ? named_ns : start_ns;

	thread_bounds_open_span(&thread->bounds, thread->task,
				MAX(start_ns, bound_add(since_ns, poller->scope.after_ns)));
}

/* `time_ns` is 0 for a name that the thread had when it was first seen. */
static void take_name(struct counter_poller *poller, struct thread_entry *thread, task_id task,
		      uint64_t time_ns)
{
	const struct trace *trace = poller->trace;
	const char *name = trace_string(trace, catalog_task(&trace->catalog, task)->comm);
	const char *glob = poller->scope.thread;
	bool matches = thread->is_traced && (!glob || (name && fnmatch(glob, name, 0) == 0));

	thread->task = task;
	if (matches && !thread->is_in_scope)
		thread->named_ns = time_ns;
	if (matches && !thread->is_in_scope && poller->has_begun)
		open_span(poller, thread, time_ns);
	if (!matches && thread->is_in_scope)
		thread_bounds_close_span(&thread->bounds, time_ns);
	if (matches && thread->bounds.spans.count)
		thread->bounds.spans.items[thread->bounds.spans.count - 1].task = task;
	thread->is_in_scope = matches;
}

/* Threads that were there already are named before start_ns is known, so their spans open here. */
static void begin(struct counter_poller *poller)
{
	if (poller->has_begun)
		return;
	poller->has_begun = true;
	VECTOR_EACH(thread, &poller->threads)
		if ((*thread)->is_in_scope)
			open_span(poller, *thread, (*thread)->named_ns);
}

static struct thread_entry *find_thread(struct counter_poller *poller, task_id id, uint64_t time_ns)
{
	const struct task *task = catalog_task(&poller->trace->catalog, id);
	struct thread_entry *thread = thread_in(poller, process_of(poller, task->pid), task->tid);

	/* An event after the tid's exit: another thread called exec, and took the leader's tid. */
	if (thread->bounds.exit_ns && time_ns > thread->bounds.exit_ns) {
		MAP_EACH(entry, &thread->process->threads)
			((struct thread_entry *)entry->pointer)->bounds.is_confused = true;
		thread = add_thread(poller, thread->process, task->tid);
		thread->bounds.is_confused = true;
	}
	return thread;
}

static struct thread_entry *thread_of(struct counter_poller *poller, task_id id, uint64_t time_ns)
{
	struct thread_entry *thread = *SIDE_AT(&poller->by_task, &poller->trace->catalog.tasks, id);

	if (thread && !thread->bounds.exit_ns)
		return thread;
	thread = find_thread(poller, id, time_ns);
	if (!thread->task)
		take_name(poller, thread, id, 0);
	poller->by_task.items[id] = thread;
	return thread;
}

static void on_fork(struct counter_poller *poller, const struct notice *notice)
{
	const struct task *task = catalog_task(&poller->trace->catalog, notice->task);
	struct process_entry *parent = thread_of(poller, notice->parent, notice->time_ns)->process;
	struct process_entry *process = task->pid == task->tid
						? add_process(poller, task->pid, parent, true)
						: process_of(poller, task->pid);
	struct thread_entry *thread = thread_in(poller, process, task->tid);

	/* The tid has been reused, and readings of /proc could be of either thread. */
	if (thread->task) {
		thread->bounds.is_confused = true;
		thread = add_thread(poller, process, task->tid);
		thread->bounds.is_confused = true;
	}
	thread->bounds.born_ns = notice->time_ns;
	thread->is_traced &= !poller->target || !poller->target->no_inherit;
	take_name(poller, thread, notice->task, notice->time_ns);
}

static void on_exit_notice(struct counter_poller *poller, const struct notice *notice)
{
	struct thread_entry *thread = thread_of(poller, notice->task, notice->time_ns);

	thread->bounds.exit_ns = notice->time_ns;
	thread->is_in_scope = false;
	thread_bounds_close_span(&thread->bounds, notice->time_ns);
	thread_bounds_advance(&thread->bounds, notice->time_ns);
	if (!thread->bounds.waiting.count)
		VECTOR_FREE(&thread->bounds.waiting);
	if (notice->image_ends)
		thread->process->exit_ns = notice->time_ns;
}

/* Which descendants are traced is known only from the attach, which names parents first. */
static void adopt_descendant(struct counter_poller *poller, task_id task)
{
	int32_t pid = catalog_task(&poller->trace->catalog, task)->pid;
	struct proc_stat stat;

	if (map_get_pointer(&poller->by_pid, (uint32_t)pid) || !proc_stat(pid, NO_PID, &stat))
		return;

	struct process_entry *parent = map_get_pointer(&poller->by_pid, (uint32_t)stat.parent);

	read_process(poller, add_process(poller, pid, parent, false), 0);
}

void counter_poller_notice(struct counter_poller *poller, const struct notice *notice)
{
	if (poller->trace->info.start_ns)
		begin(poller);
	else if (notice->type == NOTICE_COMM && poller->reads_counters &&
		 poller->target->descendants)
		adopt_descendant(poller, notice->task);
	if (notice->type == NOTICE_FORK) {
		on_fork(poller, notice);
	} else if (notice->type == NOTICE_EXIT) {
		on_exit_notice(poller, notice);
	} else if (notice->type == NOTICE_COMM || notice->type == NOTICE_EXEC) {
		struct thread_entry *thread = find_thread(poller, notice->task, notice->time_ns);

		take_name(poller, thread, notice->task, notice->time_ns);
		if (notice->type == NOTICE_EXEC)
			thread->exec_ns = notice->time_ns;
	}
}

bool counter_poller_fault(struct counter_poller *poller, const struct fault *fault)
{
	begin(poller);

	struct thread_bounds *bounds = &thread_of(poller, fault->task, fault->time_ns)->bounds;
	struct span *span =
		thread_bounds_span_at(bounds, MAX(fault->time_ns, poller->trace->info.start_ns));

	thread_bounds_add_fault(bounds, fault);
	if (span) {
		span->stall_ns += fault_stall_ns(fault);
		span->has_untimed |= fault->duration_ns == UNMEASURED;
	}
	/* Without --thread or --after, every fault is judged, even one of an unknown thread. */
	return span || (!poller->scope.thread && !poller->scope.after_ns);
}

enum overlap counter_poller_call(struct counter_poller *poller, const struct notice *notice)
{
	begin(poller);

	const struct hidden_call *call = &notice->hidden;
	struct thread_entry *thread = thread_of(poller, notice->task, notice->time_ns);
	uint64_t ended_ns = notice->time_ns;
	uint64_t began_ns =
		MAX(ended_ns - MIN(ended_ns, call->duration_ns), poller->trace->info.start_ns);
	enum overlap overlap = OVERLAP_NONE;

	thread_bounds_add_call(&thread->bounds, began_ns, ended_ns,
			       (struct counts){ { hidden_call_faults(call), call->major } });
	/* An exec's first fault is for its arguments, which it copies before it renames. */
	if (thread->exec_ns > began_ns && (!call->name || hidden_call_faults(call) == 1))
		ended_ns = thread->exec_ns - 1;
	if (!poller->scope.thread && !poller->scope.after_ns)
		return OVERLAP_WHOLE;
	VECTOR_EACH(span, &thread->bounds.spans) {
		if (span->from_ns <= began_ns && ended_ns <= span->until_ns)
			return OVERLAP_WHOLE;
		if (MAX(span->from_ns, began_ns) <= MIN(span->until_ns, ended_ns))
			overlap = OVERLAP_PART;
	}
	return overlap;
}

void counter_poller_tick(struct counter_poller *poller, uint64_t now_ns)
{
	uint64_t end_ns = poller->trace->info.end_ns;

	if (poller->trace->info.start_ns)
		begin(poller);
	if (!poller->reads_counters || (now_ns < poller->next_reading_ns && !end_ns))
		return;
	/* The last tick comes after the end, and before a launched command is reaped. */
	read_counters(poller, end_ns ?: now_ns);
}

static void note_exited_thread(struct thread_entry *thread)
{
	struct thread_bounds *bounds = &thread->bounds;
	struct exited_task *exited_task = &bounds->exited_task;
	/* The leader's counters stay readable in /proc until the whole process is reaped. */
	bool stays = thread->tid == thread->process->pid;

	exited_task->absent_until_ns = stays ? UINT64_MAX : MAX(bounds->exit_ns, thread->listed_ns);
	exited_task->present_from_ns =
		stays || !bounds->exit_ns ? UINT64_MAX : exited_task->absent_until_ns + 1;
	for (size_t kind = 0; kind < COUNT_KINDS && !bounds->is_confused; kind++)
		exited_task->known.of[kind] = bounds->traced.of[kind] + bounds->hidden.of[kind];
	exited_counts_add(&thread->process->departed, exited_task);
}

static void note_exited_process(struct process_entry *process)
{
	struct process_entry *parent = process->parent;
	struct exited_task *exited_task = &process->exited_task;

	exited_counts_settle(&process->departed);
	exited_counts_settle(&process->reaped);
	if (!parent || !process->gone_ns || !process->exit_ns ||
	    (parent->exit_ns && parent->exit_ns < process->exit_ns))
		return;
	exited_task->absent_until_ns = MAX(process->exit_ns, process->listed_ns);
	exited_task->present_from_ns = process->gone_ns;
	exited_task->may_have_strayed = parent->exit_ns && parent->exit_ns < process->gone_ns;
	exited_counts_add(&parent->reaped, exited_task);
}

static void sum_up_span(struct thread_bounds *bounds, struct span *span,
			struct thread_totals *summary)
{
	uint64_t length_ns = span->until_ns - span->from_ns;
	uint64_t unexplained_ns = length_ns - MIN(length_ns, span->stall_ns);
	struct interval hidden[COUNT_KINDS];

	thread_bounds_hidden_in(bounds, span, hidden);
	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		summary->hidden[kind].low += hidden[kind].low;
		summary->hidden[kind].high =
			bound_add(summary->hidden[kind].high, hidden[kind].high);
	}
	summary->judged_ns += length_ns;
	summary->untimed_ns += span->has_untimed ? unexplained_ns : 0;
	summary->suspect_ns +=
		span->has_untimed ? unexplained_ns : MIN(span->suspect_ns, unexplained_ns);
	if (hidden[COUNT_ALL].high)
		VECTOR_PUSH(&summary->suspects,
			    (struct hidden_faults){ span->task, hidden[COUNT_ALL] });
}

static void sum_up_thread(struct thread_entry *thread, struct thread_totals *summary)
{
	struct thread_bounds *bounds = &thread->bounds;
	bool is_judged = false;

	VECTOR_EACH(span, &bounds->spans) {
		if (span->from_ns >= span->until_ns)
			continue;
		sum_up_span(bounds, span, summary);
		is_judged = true;
	}
	summary->matched += bounds->spans.count > 0;
	summary->judged += is_judged;
	summary->silent += is_judged && !bounds->traced.of[COUNT_ALL];
	if (bounds->has_escaped && !bounds->is_confused && thread->is_traced)
		summary->escaped = thread->task;
}

struct thread_totals counter_poller_close(struct counter_poller *poller)
{
	struct thread_totals summary = { 0 };

	begin(poller);
	VECTOR_EACH(thread, &poller->threads) {
		thread_bounds_finish(&(*thread)->bounds, poller->trace->info.end_ns);
		note_exited_thread(*thread);
	}
	for (size_t i = poller->processes.count; i--;)
		note_exited_process(poller->processes.items[i]);
	VECTOR_EACH(thread, &poller->threads)
		sum_up_thread(*thread, &summary);
	return summary;
}

void counter_poller_destroy(struct counter_poller *poller)
{
	VECTOR_EACH(thread, &poller->threads) {
		thread_bounds_free(&(*thread)->bounds);
		free(*thread);
	}
	VECTOR_EACH(process, &poller->processes) {
		map_free(&(*process)->threads);
		exited_counts_free(&(*process)->departed);
		exited_counts_free(&(*process)->reaped);
		free(*process);
	}
	VECTOR_FREE(&poller->threads);
	VECTOR_FREE(&poller->processes);
	SIDE_FREE(&poller->by_task);
	VECTOR_FREE(&poller->counters.threads);
	map_free(&poller->by_pid);
	free(poller);
}
