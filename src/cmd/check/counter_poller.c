#include "cmd/check/counter_poller.h"

#include "linux/cpus.h"

#include <fnmatch.h>

/* Far longer than the pipeline holds a fault back for the sake of order. */
#define DELIVERY_NS NS_PER_S

/* Reading counters may take one part in this many of the time. */
enum { READING_SHARE = 8 };

struct process_entry;

struct thread_entry {
	struct account account;
	struct process_entry *process;
	int32_t tid;
	task_id task; /* 0 while only /proc has shown it. */
	bool is_traced;
	bool is_in_scope;
	uint64_t named_ns; /* When it last came into scope. */
	uint64_t listed_ns; /* When /proc last showed it. */
};

struct process_entry {
	int32_t pid;
	struct process_entry *parent; /* NULL unless it is traced too, and is still the parent. */
	struct map threads; /* By tid. */
	struct estate departed;
	struct estate reaped;
	struct legacy legacy;
	uint64_t start_time;
	uint64_t listed_ns;
	uint64_t exit_ns;
	uint64_t gone_ns; /* When /proc was first without it. */
};

struct ledger {
	struct trace *trace;
	struct scope scope;
	const struct target *target;
	bool reads_counters;
	VECTOR(struct process_entry *) processes; /* Parents come before their children. */
	VECTOR(struct thread_entry *) threads;
	VECTOR(struct thread_entry *) by_task;
	struct map by_pid;
	struct process_counters counters;
	uint64_t next_reading_ns;
	bool has_begun;
};

static struct process_entry *add_process(struct ledger *ledger, int32_t pid,
					 struct process_entry *parent)
{
	struct process_entry *process = NEW(struct process_entry);

	process->pid = pid;
	process->parent = parent;
	estate_init(&process->departed, &process->legacy, parent);
	estate_init(&process->reaped, &process->legacy, parent);
	VECTOR_PUSH(&ledger->processes, process);
	map_set_pointer(&ledger->by_pid, (uint32_t)pid, process);
	return process;
}

static struct process_entry *process_of(struct ledger *ledger, int32_t pid)
{
	return map_get_pointer(&ledger->by_pid, (uint32_t)pid) ?: add_process(ledger, pid, NULL);
}

static struct thread_entry *add_thread(struct ledger *ledger, struct process_entry *process,
				       int32_t tid)
{
	struct thread_entry *thread = NEW(struct thread_entry);
	const struct target *target = ledger->target;

	thread->process = process;
	thread->tid = tid;
	thread->is_traced =
		!target || target->kind != TARGET_THREADS || id_list_has(&target->ids, tid);
	VECTOR_PUSH(&ledger->threads, thread);
	map_set_pointer(&process->threads, (uint32_t)tid, thread);
	return thread;
}

static struct thread_entry *thread_in(struct ledger *ledger, struct process_entry *process,
				      int32_t tid)
{
	return map_get_pointer(&process->threads, (uint32_t)tid)
		       ?: add_thread(ledger, process, tid);
}

static void read_process(struct ledger *ledger, struct process_entry *process, uint64_t now_ns)
{
	struct process_counters *counters = &ledger->counters;

	if (!counters_read(process->pid, counters) ||
	    (process->listed_ns && counters->start_time != process->start_time)) {
		process->gone_ns = clock_ns(CLOCK_MONOTONIC);
		return;
	}
	process->start_time = counters->start_time;
	process->listed_ns = counters->reaped.began_ns;
	if (process->parent && process->parent->pid != counters->parent)
		process->parent = NULL;
	estate_note(&process->reaped, &counters->reaped);
	if (counters->knows_departed)
		estate_note(&process->departed, &counters->departed);
	VECTOR_EACH(read, &counters->threads) {
		struct thread_entry *thread = thread_in(ledger, process, read->tid);

		thread->listed_ns = counters->knows_departed ? counters->departed.ended_ns
							     : read->reading.began_ns;
		account_add_reading(&thread->account, read);
		account_advance(&thread->account, now_ns - MIN(now_ns, DELIVERY_NS));
	}
}

static void read_counters(struct ledger *ledger, uint64_t now_ns)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	/* Children first, so that one found gone is in the reading of its parent that follows. */
	for (size_t i = ledger->processes.count; i--;)
		if (!ledger->processes.items[i]->gone_ns)
			read_process(ledger, ledger->processes.items[i], now_ns);
	ledger->next_reading_ns =
		now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * READING_SHARE;
}

struct ledger *ledger_create(struct trace *trace, const struct scope *scope,
			     const struct target *target, bool reads_counters)
{
	struct ledger *ledger = NEW(struct ledger);
	uint64_t pid;

	*ledger = (struct ledger){
		.trace = trace, .scope = *scope, .target = target, .reads_counters = reads_counters
	};
	if (!reads_counters)
		return ledger;
	/* A running thread's counter has a past, which a reading from before the start sets aside.
	 */
	VECTOR_EACH(id, &target->ids)
		if (proc_status_number(*id, "Tgid", &pid))
			process_of(ledger, (int32_t)pid);
	read_counters(ledger, 0);
	return ledger;
}

/* No span starts before the trace does, and when that is may not be known yet. */
static void open_span(struct ledger *ledger, struct thread_entry *thread, uint64_t named_ns)
{
	uint64_t start_ns = ledger->trace->info.start_ns;
	uint64_t since_ns = ledger->scope.thread && named_ns ? named_ns : start_ns;

	account_open_span(&thread->account, thread->task,
			  MAX(start_ns, bound_add(since_ns, ledger->scope.after_ns)));
}

/* `time_ns` is 0 for a name that the thread had when it was first seen. */
static void take_name(struct ledger *ledger, struct thread_entry *thread, task_id task,
		      uint64_t time_ns)
{
	const struct trace *trace = ledger->trace;
	const char *name = trace_string(trace, catalog_task(&trace->catalog, task)->comm);
	const char *glob = ledger->scope.thread;
	bool matches = thread->is_traced && (!glob || (name && fnmatch(glob, name, 0) == 0));

	thread->task = task;
	if (matches && !thread->is_in_scope)
		thread->named_ns = time_ns;
	if (matches && !thread->is_in_scope && ledger->has_begun)
		open_span(ledger, thread, time_ns);
	if (!matches && thread->is_in_scope)
		account_close_span(&thread->account, time_ns);
	if (matches && thread->account.spans.count)
		thread->account.spans.items[thread->account.spans.count - 1].task = task;
	thread->is_in_scope = matches;
}

/* Threads are described before the trace begins. Those in scope then get their spans now. */
static void begin(struct ledger *ledger)
{
	if (ledger->has_begun || (ledger->target && !ledger->trace->info.start_ns))
		return;
	ledger->has_begun = true;
	VECTOR_EACH(thread, &ledger->threads)
		if ((*thread)->is_in_scope)
			open_span(ledger, *thread, (*thread)->named_ns);
}

static struct thread_entry *find_thread(struct ledger *ledger, task_id id, uint64_t time_ns)
{
	const struct task *task = catalog_task(&ledger->trace->catalog, id);
	struct thread_entry *thread = thread_in(ledger, process_of(ledger, task->pid), task->tid);

	/* A thread that calls exec trades ids with the first, which has had to exit. */
	if (thread->account.exit_ns && time_ns > thread->account.exit_ns) {
		MAP_EACH(entry, &thread->process->threads)
			((struct thread_entry *)entry->pointer)->account.is_confused = true;
		thread = add_thread(ledger, thread->process, task->tid);
		thread->account.is_confused = true;
	}
	return thread;
}

static struct thread_entry *thread_of(struct ledger *ledger, task_id id, uint64_t time_ns)
{
	struct thread_entry *thread = *VECTOR_AT(&ledger->by_task, id);

	if (thread && !thread->account.exit_ns)
		return thread;
	thread = find_thread(ledger, id, time_ns);
	if (!thread->task)
		take_name(ledger, thread, id, 0);
	ledger->by_task.items[id] = thread;
	return thread;
}

static void on_fork(struct ledger *ledger, const struct notice *notice)
{
	const struct task *task = catalog_task(&ledger->trace->catalog, notice->task);
	struct process_entry *parent = thread_of(ledger, notice->parent, notice->time_ns)->process;
	struct process_entry *process = task->pid == task->tid
						? add_process(ledger, task->pid, parent)
						: process_of(ledger, task->pid);
	struct thread_entry *thread = thread_in(ledger, process, task->tid);

	/* The id has been used again, and readings can't be told to be of one or the other. */
	if (thread->task) {
		thread->account.is_confused = true;
		thread = add_thread(ledger, process, task->tid);
		thread->account.is_confused = true;
	}
	thread->account.born_ns = notice->time_ns;
	thread->is_traced &= !ledger->target || !ledger->target->no_inherit;
	take_name(ledger, thread, notice->task, notice->time_ns);
}

static void on_exit_notice(struct ledger *ledger, const struct notice *notice)
{
	struct thread_entry *thread = thread_of(ledger, notice->task, notice->time_ns);

	thread->account.exit_ns = notice->time_ns;
	thread->is_in_scope = false;
	account_close_span(&thread->account, notice->time_ns);
	account_advance(&thread->account, notice->time_ns);
	if (!thread->account.waiting.count)
		VECTOR_FREE(&thread->account.waiting);
	if (notice->image_ends)
		thread->process->exit_ns = notice->time_ns;
}

void ledger_notice(struct ledger *ledger, const struct notice *notice)
{
	begin(ledger);
	if (notice->type == NOTICE_FORK) {
		on_fork(ledger, notice);
	} else if (notice->type == NOTICE_EXIT) {
		on_exit_notice(ledger, notice);
	} else if (notice->type == NOTICE_COMM || notice->type == NOTICE_EXEC) {
		take_name(ledger, find_thread(ledger, notice->task, notice->time_ns), notice->task,
			  notice->time_ns);
	}
}

bool ledger_fault(struct ledger *ledger, const struct fault *fault)
{
	begin(ledger);

	struct account *account = &thread_of(ledger, fault->task, fault->time_ns)->account;
	struct span *span =
		account_span_at(account, MAX(fault->time_ns, ledger->trace->info.start_ns));

	account_add_fault(account, fault);
	if (span) {
		span->stall_ns += fault_stall_ns(fault);
		span->has_untimed |= fault->duration_ns == UNMEASURED;
	}
	/* The whole trace means every fault, whatever is known of its thread. */
	return span || (!ledger->scope.thread && !ledger->scope.after_ns);
}

void ledger_tick(struct ledger *ledger, uint64_t now_ns)
{
	uint64_t end_ns = ledger->trace->info.end_ns;

	begin(ledger);
	if (!ledger->reads_counters || (now_ns < ledger->next_reading_ns && !end_ns))
		return;
	/* The last tick comes after the end, and before a launched command is reaped. */
	read_counters(ledger, end_ns ?: now_ns);
}

static void bequeath_thread(struct thread_entry *thread)
{
	struct account *account = &thread->account;
	struct legacy *legacy = &account->legacy;
	/* The first thread's counters stay its own for as long as its process lasts. */
	bool stays = thread->tid == thread->process->pid;

	legacy->absent_until_ns = stays ? UINT64_MAX : MAX(account->exit_ns, thread->listed_ns);
	legacy->present_from_ns =
		stays || !account->exit_ns ? UINT64_MAX : legacy->absent_until_ns + 1;
	for (size_t kind = 0; kind < COUNT_KINDS && !account->is_confused; kind++)
		legacy->known.of[kind] = account->traced.of[kind] + account->hidden.of[kind];
	estate_add(&thread->process->departed, legacy);
}

static void bequeath_process(struct process_entry *process)
{
	struct process_entry *parent = process->parent;
	struct legacy *legacy = &process->legacy;

	estate_settle(&process->departed);
	estate_settle(&process->reaped);
	if (!parent || !process->gone_ns || !process->exit_ns ||
	    (parent->exit_ns && parent->exit_ns < process->exit_ns))
		return;
	legacy->absent_until_ns = MAX(process->exit_ns, process->listed_ns);
	legacy->present_from_ns = process->gone_ns;
	legacy->may_have_strayed = parent->exit_ns && parent->exit_ns < process->gone_ns;
	estate_add(&parent->reaped, legacy);
}

static void sum_up_span(struct account *account, struct span *span, struct ledger_summary *summary)
{
	uint64_t length_ns = span->until_ns - span->from_ns;
	uint64_t unexplained_ns = length_ns - MIN(length_ns, span->stall_ns);
	struct interval hidden[COUNT_KINDS];

	account_hidden_in(account, span, hidden);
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

static void sum_up_thread(struct thread_entry *thread, struct ledger_summary *summary)
{
	struct account *account = &thread->account;
	bool is_judged = false;

	VECTOR_EACH(span, &account->spans) {
		if (span->from_ns >= span->until_ns)
			continue;
		sum_up_span(account, span, summary);
		is_judged = true;
	}
	summary->matched += account->spans.count > 0;
	summary->judged += is_judged;
	summary->silent += is_judged && !account->traced.of[COUNT_ALL];
	if (account->has_escaped && !account->is_confused && thread->is_traced)
		summary->escaped = thread->task;
}

struct ledger_summary ledger_close(struct ledger *ledger)
{
	struct ledger_summary summary = { 0 };

	begin(ledger);
	VECTOR_EACH(thread, &ledger->threads) {
		account_finish(&(*thread)->account, ledger->trace->info.end_ns);
		bequeath_thread(*thread);
	}
	for (size_t i = ledger->processes.count; i--;)
		bequeath_process(ledger->processes.items[i]);
	VECTOR_EACH(thread, &ledger->threads)
		sum_up_thread(*thread, &summary);
	return summary;
}

void ledger_destroy(struct ledger *ledger)
{
	VECTOR_EACH(thread, &ledger->threads) {
		account_free(&(*thread)->account);
		free(*thread);
	}
	VECTOR_EACH(process, &ledger->processes) {
		map_free(&(*process)->threads);
		estate_free(&(*process)->departed);
		estate_free(&(*process)->reaped);
		free(*process);
	}
	VECTOR_FREE(&ledger->threads);
	VECTOR_FREE(&ledger->processes);
	VECTOR_FREE(&ledger->by_task);
	VECTOR_FREE(&ledger->counters.threads);
	map_free(&ledger->by_pid);
	free(ledger);
}
