/* Finds the thread behind each event: from its contexts, else from the scheduler's events. */
#if HAVE_CTF

#include "base/text.h"
#include "format/ctf/lttng_state.h"

/* The state dump comes first, and every busy CPU switches soon. */
enum { LOOK_AHEAD_EVENTS = 100000 };
/* In sched_switch's prev_state. Higher bits mean that the thread was preempted. */
enum { STATE_INTERRUPTIBLE = 1, STATE_NOT_RUNNABLE = 0xff };
enum { COMM_LENGTH = 15 };

static struct lttng_thread *thread_of(struct lttng *lttng, int32_t tid)
{
	struct lttng_thread *thread = map_get_pointer(&lttng->threads, (uint32_t)tid);

	if (!thread) {
		thread = NEW(struct lttng_thread);
		thread->tid = tid;
		thread->pid = thread->told_pid = NO_PID;
		map_set_pointer(&lttng->threads, (uint32_t)tid, thread);
	}
	return thread;
}

static void forget_thread(struct lttng *lttng, struct lttng_thread *thread, bool moved_on)
{
	lttng_end_fault(lttng, thread, moved_on);
	map_remove(&lttng->threads, (uint32_t)thread->tid);
	free(thread);
}

static void set_comm(struct lttng *lttng, struct lttng_thread *thread, const char *comm)
{
	if (comm && thread->tid != NO_PID && !(thread->comm && text_equal(comm, thread->comm)))
		thread->comm = trace_string(lttng->trace,
					    catalog_add_string(&lttng->trace->catalog, comm));
}

static void set_pid(struct lttng_thread *thread, int32_t pid)
{
	if (pid != NO_PID && thread->tid != NO_PID)
		thread->pid = pid;
}

static void set_running(struct lttng *lttng, int32_t cpu, int32_t tid)
{
	if (cpu != NO_CPU)
		map_set(&lttng->running, (uint32_t)cpu, (uint64_t)(tid + INT64_C(1)));
}

/* Ids within a pid namespace can't be mixed with the scheduler's, so they are the last resort. */
static struct lttng_thread *current(struct lttng *lttng, const struct ctf_event *read)
{
	bool is_virtual = !ctf_has(read, CTF_CONTEXT_TID) && !lttng->has_switches;
	int32_t tid = ctf_id(read, is_virtual ? CTF_CONTEXT_VTID : CTF_CONTEXT_TID);

	if (tid == NO_PID)
		tid = (int32_t)(map_get(&lttng->running, (uint32_t)read->cpu) - 1);

	struct lttng_thread *thread = thread_of(lttng, tid);

	set_pid(thread, ctf_id(read, is_virtual ? CTF_CONTEXT_VPID : CTF_CONTEXT_PID));
	set_comm(lttng, thread, ctf_text(read, CTF_CONTEXT_PROCNAME));
	return thread;
}

/* Names are passed on only for the threads that do something. */
static struct lttng_thread *introduce(struct lttng *lttng, struct lttng_thread *thread,
				      const struct ctf_event *read)
{
	if (thread->comm &&
	    (thread->comm != thread->told_comm || thread->pid != thread->told_pid)) {
		struct event event = lttng_event(EVENT_COMM, thread, read);

		event.comm = thread->told_comm = thread->comm;
		thread->told_pid = thread->pid;
		lttng_push(lttng, &event);
	}
	return thread;
}

static void on_fault(struct lttng *lttng, const struct ctf_event *read)
{
	struct lttng_thread *thread = introduce(lttng, current(lttng, read), read);
	struct event event;

	ctf_fault_of(read, lttng->architecture, &event);
	event.pid = thread->tid == NO_PID ? ctf_id(read, CTF_CONTEXT_PID) : thread->pid;
	event.tid = thread->tid;
	lttng_begin_fault(lttng, thread, &event);
}

static void on_switch(struct lttng *lttng, const struct ctf_event *read)
{
	struct lttng_thread *previous = thread_of(lttng, ctf_id(read, CTF_PREV_TID));
	struct lttng_thread *next = thread_of(lttng, ctf_id(read, CTF_NEXT_TID));
	uint64_t state = ctf_number(read, CTF_PREV_STATE, 0);

	/* Between a fault's tries, a thread waits only for a lock, and not in this state. */
	if (state & STATE_INTERRUPTIBLE && !previous->fault.called_ns)
		lttng_end_fault(lttng, previous, true);
	lttng_switched(previous, read->time_ns, state & STATE_NOT_RUNNABLE);
	lttng_switched(next, read->time_ns, false);
	set_comm(lttng, next, ctf_text(read, CTF_NEXT_COMM));
	set_running(lttng, read->cpu, next->tid);
}

static void on_fork(struct lttng *lttng, const struct ctf_event *read)
{
	int32_t parent_tid = ctf_id(read, CTF_PARENT_TID);
	int32_t tid = ctf_id(read, CTF_CHILD_TID);

	if (tid == NO_PID || parent_tid == NO_PID || tid == parent_tid)
		return;
	forget_thread(lttng, thread_of(lttng, tid), false);

	struct lttng_thread *parent = thread_of(lttng, parent_tid);
	struct lttng_thread *child = thread_of(lttng, tid);

	set_pid(parent, ctf_id(read, CTF_PARENT_PID));
	set_pid(child, ctf_id(read, CTF_CHILD_PID));
	child->comm = parent->comm;
	lttng_end_fault(lttng, parent, true);
	if (child->pid == NO_PID || parent->pid == NO_PID)
		return;

	struct event event = lttng_event(EVENT_FORK, child, read);

	event.parent.pid = parent->pid;
	event.parent.tid = parent->tid;
	if (child->pid != parent->pid)
		lttng_inherit_process(lttng, child->pid, parent->pid);
	lttng_push(lttng, &event);
}

static void on_exec(struct lttng *lttng, const struct ctf_event *read)
{
	int32_t tid = ctf_id(read, CTF_TID);
	int32_t old_tid = ctf_id(read, CTF_OLD_TID);

	if (tid == NO_PID)
		return;
	if (old_tid != tid)
		forget_thread(lttng, thread_of(lttng, old_tid), true);
	set_running(lttng, read->cpu, lttng->has_switches ? tid : NO_PID);

	struct lttng_thread *thread = thread_of(lttng, tid);
	AUTO_FREE char *comm = string_format("%.*s", COMM_LENGTH,
					     text_basename(ctf_text(read, CTF_FILENAME) ?: ""));

	lttng_end_fault(lttng, thread, true);
	set_pid(thread, tid);
	set_comm(lttng, thread, ctf_text(read, CTF_CONTEXT_PROCNAME) ?: comm);
	lttng_forget_process(lttng, tid);

	struct event event = lttng_event(EVENT_EXEC, thread, read);

	event.comm = thread->told_comm = thread->comm;
	thread->told_pid = thread->pid;
	lttng_push(lttng, &event);
}

/* The thread's own record stays until its number is used again, since it may still fault. */
static void on_exit_of_thread(struct lttng *lttng, const struct ctf_event *read)
{
	struct lttng_thread *thread = thread_of(lttng, ctf_id(read, CTF_TID));
	struct event event = lttng_event(EVENT_EXIT, thread, read);

	lttng_end_fault(lttng, thread, true);
	thread->told_comm = NULL;
	lttng_push(lttng, &event);
}

static void end_faults(struct lttng *lttng)
{
	MAP_EACH(entry, &lttng->threads) {
		struct lttng_thread *thread = entry->pointer;

		lttng_end_fault(lttng, thread, false);
		thread->call = NULL;
	}
}

static void on_loss(struct lttng *lttng, const struct ctf_event *read)
{
	struct event event = { .type = EVENT_LOSS,
			       .cpu = read->cpu,
			       .time_ns = read->time_ns,
			       .loss = { UNMEASURED, read->lost, read->time_ns } };

	end_faults(lttng);
	set_running(lttng, read->cpu, NO_PID);
	lttng_forget_processes(lttng);
	lttng->trace->totals.lost = UNMEASURED;
	gaps_add(&lttng->trace->gaps, GAP_LOST_MAPPINGS);
	lttng_push(lttng, &event);
	event.type = EVENT_MAPPINGS_LOST;
	lttng_push(lttng, &event);
	gaps_warn(
		&lttng->trace->gaps, GAP_LOST,
		"LTTng discarded events while it recorded\n"
		"give it more room: lttng enable-channel --kernel --subbuf-size 8M --num-subbuf 8 "
		"big");
}

static void on_syscall(struct lttng *lttng, const struct ctf_event *read, bool is_entry)
{
	struct lttng_thread *thread = current(lttng, read);

	if (thread->tid == NO_PID)
		return;
	lttng_end_fault(lttng, thread, true);
	(is_entry ? lttng_syscall_entered
		  : lttng_syscall_left)(lttng, introduce(lttng, thread, read), read);
}

static void on_event(struct lttng *lttng, const struct ctf_event *read)
{
	int role = ctf_role_of(read->class);

	if (ctf_role_is_fault(role))
		on_fault(lttng, read);
	else if (role == ROLE_HANDLER_ENTRY)
		lttng_handler_entered(current(lttng, read), read->time_ns);
	else if (role == ROLE_HANDLER_EXIT)
		lttng_handler_left(lttng, current(lttng, read), read);
	else if (role == ROLE_SWITCH)
		on_switch(lttng, read);
	else if (role == ROLE_FORK)
		on_fork(lttng, read);
	else if (role == ROLE_EXEC)
		on_exec(lttng, read);
	else if (role == ROLE_EXIT)
		on_exit_of_thread(lttng, read);
	else if (role == ROLE_DUMPED_THREAD)
		set_pid(thread_of(lttng, ctf_id(read, CTF_TID)), ctf_id(read, CTF_PID));
	else if (role == ROLE_SYSCALL_ENTRY || role == ROLE_SYSCALL_EXIT)
		on_syscall(lttng, read, role == ROLE_SYSCALL_ENTRY);
}

/* A CPU's first switch says who ran there until then, and the dump whose thread that is. */
static struct error *look_ahead(struct lttng *lttng, struct ctf_reader *reader,
				const struct ctf_event *read)
{
	struct map settled = { 0 };

	for (size_t i = 0; i < LOOK_AHEAD_EVENTS && read; i++, read = ctf_reader_next(reader)) {
		int role = read->class ? ctf_role_of(read->class) : ROLE_NONE;

		if (role == ROLE_DUMPED_THREAD)
			on_event(lttng, read);
		if ((read->class && role != ROLE_SWITCH) || map_get(&settled, (uint32_t)read->cpu))
			continue;
		map_set(&settled, (uint32_t)read->cpu, 1);
		if (read->class) {
			set_running(lttng, read->cpu, ctf_id(read, CTF_PREV_TID));
			set_comm(lttng, thread_of(lttng, ctf_id(read, CTF_PREV_TID)),
				 ctf_text(read, CTF_PREV_COMM));
		}
	}
	map_free(&settled);
	return ctf_reader_rewind(reader);
}

static bool declares_handler(const struct ctf_description *description)
{
	return ctf_declares(description, "\"handle_mm_fault_entry\"");
}

void ctf_lttng_describe(struct trace *trace, const struct ctf_description *description)
{
	if (declares_handler(description) || ctf_declares_durations(description->metadata))
		trace->info.flags |= TRACE_DURATIONS;
}

static struct error *read_all(struct lttng *lttng, struct ctf_reader *reader)
{
	struct trace_info *info = &lttng->trace->info;
	const struct ctf_description *description = ctf_reader_description(reader);
	const struct ctf_event *read = ctf_reader_next(reader);

	info->start_ns = info->end_ns = read ? read->time_ns : 0;
	if (read && description->has_time_of_day)
		info->wall_clock_ns = info->start_ns + description->clock_offset_ns;
	if (read && lttng->has_switches &&
	    !(read->class && ctf_has(read, CTF_CONTEXT_TID) && ctf_has(read, CTF_CONTEXT_PID))) {
		TRY(look_ahead(lttng, reader, read));
		read = ctf_reader_next(reader);
	}
	for (; read && !lttng->error && !lttng->trace->stop_requested;
	     read = ctf_reader_next(reader)) {
		info->end_ns = MAX(info->end_ns, read->time_ns);
		if (read->class)
			on_event(lttng, read);
		else
			on_loss(lttng, read);
	}
	end_faults(lttng);
	return lttng->error ?: assembler_finish(lttng->assembler);
}

struct error *ctf_lttng_run(struct trace *trace, struct ctf_reader *reader, struct sink *sink)
{
	const struct ctf_description *description = ctf_reader_description(reader);
	struct lttng lttng = {
		.trace = trace,
		.assembler = assembler_create(trace, sink, &(struct assembler_options){ 0 }),
		.architecture = trace_architecture(trace),
		.has_handler = declares_handler(description),
		.has_switches = ctf_declares(description, "\"sched_switch\""),
		.has_closes = ctf_declares(description, "\"syscall_entry_close\""),
		.queue = memory_zeroed(HELD_EVENTS, sizeof(struct held_event)),
	};
	struct error *error = read_all(&lttng, reader);

	map_free_pointers(&lttng.threads, free);
	map_free(&lttng.running);
	lttng_forget_processes(&lttng);
	free(lttng.queue);
	assembler_destroy(lttng.assembler);
	return error;
}

#endif
