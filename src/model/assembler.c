#include "model/assembler.h"

#include "model/placer.h"

struct assembler {
	struct trace *trace;
	struct assembler_options options;
	struct sequencer *sequencer;
	struct tasks tasks;
	struct placer placer;
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t gap_until_ns; /* Records up to this time may be missing. */
};

struct assembler *assembler_create(struct trace *trace, struct sink *next,
				   const struct assembler_options *options)
{
	struct assembler *assembler = NEW(struct assembler);

	assembler->trace = trace;
	assembler->options = *options;
	assembler->sequencer = sequencer_create(next);
	assembler->tasks.catalog = &trace->catalog;
	assembler->until_ns = UINT64_MAX;
	placer_init(&assembler->placer, trace);
	return assembler;
}

void assembler_destroy(struct assembler *assembler)
{
	if (!assembler)
		return;
	sequencer_destroy(assembler->sequencer);
	tasks_free(&assembler->tasks);
	free(assembler);
}

void assembler_set_window(struct assembler *assembler, uint64_t from_ns, uint64_t until_ns)
{
	assembler->from_ns = from_ns;
	assembler->until_ns = until_ns;
}

static bool in_window(const struct assembler *assembler, const struct event *event)
{
	return event->time_ns >= assembler->from_ns && event->time_ns <= assembler->until_ns;
}

static bool in_gap(const struct assembler *assembler, const struct event *event)
{
	return event->time_ns < assembler->gap_until_ns;
}

static struct notice notice_of(struct assembler *assembler, enum notice_type type,
			       struct thread *thread, const struct event *event)
{
	return (struct notice){ .type = type,
				.cpu = event->cpu,
				.time_ns = event->time_ns,
				.detail = event->detail,
				.task = thread ? tasks_id(&assembler->tasks, thread) : 0 };
}

static void announce(struct assembler *assembler, const struct notice *notice)
{
	sequencer_notice(assembler->sequencer, NO_TICKET, notice);
}

static void emit_pair(struct assembler *assembler, struct pair *pair)
{
	sequencer_fault(assembler->sequencer, pair->place, &pair->fault);
	pair->place = NO_TICKET;
}

static void cancel(struct assembler *assembler, ticket *place)
{
	if (*place)
		sequencer_cancel(assembler->sequencer, *place);
	*place = NO_TICKET;
}

/* The thread has moved on. Unless a loss may have taken the completion, there never was one. */
static void leave_fault(struct assembler *assembler, struct thread *thread,
			const struct event *event)
{
	if (!thread->pair.place)
		return;
	if (in_gap(assembler, event)) {
		cancel(assembler, &thread->pair.place);
		return;
	}
	pair_abandon(&thread->pair,
		     assembler->options.misses_completions ? FAULT_UNKNOWN : FAULT_UNFINISHED);
	emit_pair(assembler, &thread->pair);
}

static void emit_syscall(struct assembler *assembler, struct open_syscall *syscall)
{
	if (syscall->place)
		sequencer_notice(assembler->sequencer, syscall->place, &syscall->notice);
	syscall->place = NO_TICKET;
}

static void end_thread(struct assembler *assembler, struct thread *thread,
		       const struct event *event)
{
	struct notice notice = notice_of(assembler, NOTICE_EXIT, thread, event);

	leave_fault(assembler, thread, event);
	emit_syscall(assembler, &thread->syscall);
	notice.image_ends = thread->process->threads == 1;
	announce(assembler, &notice);
	tasks_remove(&assembler->tasks, thread);
}

static struct thread *thread_of(struct assembler *assembler, int32_t pid, int32_t tid,
				const struct event *event)
{
	struct thread *thread = tasks_find(&assembler->tasks, tid);

	if (thread && thread->task.pid == pid)
		return thread;
	if (thread) /* Its exit went unseen, and the number has been used again. */
		end_thread(assembler, thread, event);
	return tasks_add(&assembler->tasks, pid, tid);
}

struct error *assembler_adopt(struct assembler *assembler, int32_t pid)
{
	struct system_probe *probe = assembler->options.probe;
	struct process *process = tasks_find_process(&assembler->tasks, pid);

	if (!probe || pid <= 0 || (process && process->described))
		return NULL;
	TRY(probe->describe(probe, pid, assembler));
	process = tasks_find_process(&assembler->tasks, pid);
	if (process)
		process->described = true;
	return NULL;
}

static void note_cgroup(struct assembler *assembler, struct thread *thread, uint64_t cgroup_id)
{
	struct system_probe *probe = assembler->options.probe;

	if (!probe || !cgroup_id || cgroup_id == thread->cgroup_id)
		return;
	thread->cgroup_id = cgroup_id;
	thread->task.cgroup =
		probe->cgroup_path(probe, cgroup_id, thread->task.pid, thread->task.tid);
	thread->id = 0;
}

static void place_fault(struct assembler *assembler, struct thread *thread,
			const struct event *event, struct fault *fault)
{
	struct placer *placer = &assembler->placer;

	fault_from_event(event, fault);
	note_cgroup(assembler, thread, event->fault.cgroup_id);
	fault->task = tasks_id(&assembler->tasks, thread);
	if (!(fault->evidence & EVIDENCE_NO_IP))
		fault->site = placer_code(placer, thread->process, fault->ip, fault->mode, false);
	if (!(fault->evidence & EVIDENCE_NO_ADDRESS))
		fault->mapping = placer_data(placer, thread, fault->address);
	if (event->fault.callchain.depth)
		fault->stack = placer_stack(placer, thread->process, &event->fault.callchain);
	if (thread->cause.access && thread->cause.address == fault->address) {
		fault->access = thread->cause.access;
		fault->evidence |= thread->cause.evidence;
	}
	thread->cause.access = ACCESS_UNKNOWN;
}

static void on_whole_fault(struct assembler *assembler, struct thread *thread,
			   const struct event *event)
{
	struct fault fault;

	if (!in_window(assembler, event))
		return;
	place_fault(assembler, thread, event, &fault);
	sequencer_fault(assembler->sequencer, NO_TICKET, &fault);
}

static void on_entry(struct assembler *assembler, struct thread *thread, const struct event *event)
{
	/* Past the window's end, completions may have been switched off before entries. */
	if (event->time_ns > assembler->until_ns)
		return;
	leave_fault(assembler, thread, event);
	if (!in_window(assembler, event))
		return;
	place_fault(assembler, thread, event, &thread->pair.fault);
	pair_begin(&thread->pair, event, assembler->options.sees_sleep);
	thread->pair.place = sequencer_reserve(assembler->sequencer, event->time_ns);
}

static void on_completion(struct assembler *assembler, struct thread *thread,
			  const struct event *event)
{
	struct pair *pair = &thread->pair;

	if (!in_window(assembler, event) ||
	    !pair_matches(pair, event, trace_page_size(assembler->trace))) {
		cancel(assembler, &pair->place);
		on_whole_fault(assembler, thread, event);
		return;
	}
	pair_complete(pair, event);
	/* A stack grows during the fault that needs it. */
	if (!pair->fault.mapping && !(pair->fault.evidence & EVIDENCE_NO_ADDRESS))
		pair->fault.mapping = placer_data(&assembler->placer, thread, pair->fault.address);
	emit_pair(assembler, pair);
}

static void on_switch(struct assembler *assembler, const struct event *event)
{
	struct thread *thread = tasks_find(&assembler->tasks, event->tid);

	/* It may resume on the CPU whose records are being lost. */
	if (thread && in_gap(assembler, event))
		cancel(assembler, &thread->pair.place);
	else if (thread)
		pair_switch(&thread->pair, event);
}

static void on_map(struct assembler *assembler, struct thread *thread, const struct event *event)
{
	struct mapping mapping = placer_map(&assembler->placer, thread->process, &event->map);

	if (assembler->trace->needs.mappings) {
		struct notice notice = notice_of(assembler, NOTICE_MAP, thread, event);

		notice.mapping = catalog_add_mapping(&assembler->trace->catalog, &mapping);
		announce(assembler, &notice);
	}
}

static void on_release(struct assembler *assembler, struct thread *thread,
		       const struct event *event)
{
	const struct release_event *release = &event->release;
	struct notice notice = notice_of(assembler, NOTICE_RELEASE, thread, event);

	notice.release = (struct release){ .start = release->start,
					   .end = release->end,
					   .cause = release->cause };
	if (release->ip)
		notice.release.site = placer_code(&assembler->placer, thread->process, release->ip,
						  MODE_USER, false);
	notice.release.stack =
		placer_stack(&assembler->placer, thread->process, &release->callchain);
	announce(assembler, &notice);
	if (release->cause != RELEASE_MADVISE)
		address_space_unmap(&thread->process->space, release->start, release->end);
}

static struct error *on_fork(struct assembler *assembler, const struct event *event)
{
	if (event->tid == event->parent.tid)
		return NULL;
	TRY(assembler_adopt(assembler, event->parent.pid));

	struct thread *parent = thread_of(assembler, event->parent.pid, event->parent.tid, event);
	struct thread *former = tasks_find(&assembler->tasks, event->tid);

	if (former)
		end_thread(assembler, former, event);

	struct notice notice =
		notice_of(assembler, NOTICE_FORK,
			  tasks_fork(&assembler->tasks, parent, event->pid, event->tid), event);

	notice.parent = tasks_id(&assembler->tasks, parent);
	announce(assembler, &notice);
	return NULL;
}

static void on_comm(struct assembler *assembler, struct thread *thread, const struct event *event)
{
	if (event->type == EVENT_EXEC) {
		leave_fault(assembler, thread, event);
		tasks_exec(&assembler->tasks, thread);
	}
	thread->task.comm = catalog_add_string(&assembler->trace->catalog, event->comm);
	thread->id = 0;

	struct notice notice = notice_of(
		assembler, event->type == EVENT_EXEC ? NOTICE_EXEC : NOTICE_COMM, thread, event);

	announce(assembler, &notice);
}

static void on_syscall_entry(struct assembler *assembler, struct thread *thread,
			     const struct event *event)
{
	leave_fault(assembler, thread, event);
	emit_syscall(assembler, &thread->syscall);
	if (!in_window(assembler, event))
		return;
	thread->syscall.notice = notice_of(assembler, NOTICE_SYSCALL, thread, event);
	thread->syscall.notice.syscall = event->syscall;
	thread->syscall.notice.syscall.duration_ns = UNMEASURED;
	thread->syscall.place = sequencer_reserve(assembler->sequencer, event->time_ns);
}

static void on_syscall_exit(struct assembler *assembler, struct thread *thread,
			    const struct event *event)
{
	struct notice *notice = &thread->syscall.notice;

	leave_fault(assembler, thread, event);
	if (notice->syscall.name == event->syscall.name && event->time_ns >= notice->time_ns) {
		notice->syscall.result = event->syscall.result;
		notice->syscall.duration_ns = event->time_ns - notice->time_ns;
	}
	emit_syscall(assembler, &thread->syscall);
}

static void on_loss(struct assembler *assembler, const struct event *event)
{
	struct notice notice = notice_of(assembler, NOTICE_LOSS, NULL, event);

	MAP_EACH(entry, &assembler->tasks.threads) {
		struct thread *thread = entry->pointer;

		cancel(assembler, &thread->pair.place);
		emit_syscall(assembler, &thread->syscall);
	}
	assembler->gap_until_ns = MAX(assembler->gap_until_ns, event->loss.until_ns);
	notice.loss = event->loss;
	if (event->loss.faults || event->loss.records)
		announce(assembler, &notice);
}

static void on_mappings_lost(struct assembler *assembler)
{
	MAP_EACH(entry, &assembler->tasks.processes) {
		struct process *process = entry->pointer;

		address_space_clear(&process->space);
		process->described = false;
	}
}

static struct error *on_thread_event(struct assembler *assembler, const struct event *event)
{
	struct thread *thread = thread_of(assembler, event->pid, event->tid, event);
	bool describes =
		event->type == EVENT_MAP || event->type == EVENT_COMM || event->type == EVENT_EXEC;

	if (!thread->process->described && !describes && assembler->options.probe) {
		TRY(assembler_adopt(assembler, event->pid));
		thread = thread_of(assembler, event->pid, event->tid, event);
	}
	switch (event->type) {
	case EVENT_FAULT_ENTRY:
		on_entry(assembler, thread, event);
		break;
	case EVENT_FAULT_DONE:
		on_completion(assembler, thread, event);
		break;
	case EVENT_FAULT:
		on_whole_fault(assembler, thread, event);
		break;
	case EVENT_FAULT_CAUSE:
		thread->cause.address = event->fault.address;
		thread->cause.evidence =
			event->fault.evidence & (EVIDENCE_PRESENT | EVIDENCE_ABSENT);
		thread->cause.access = event->fault.access;
		break;
	case EVENT_MAP:
		on_map(assembler, thread, event);
		break;
	case EVENT_RELEASE:
		on_release(assembler, thread, event);
		break;
	case EVENT_REMAP:
		placer_remap(thread->process, &event->remap);
		break;
	case EVENT_COMM:
	case EVENT_EXEC:
		on_comm(assembler, thread, event);
		break;
	case EVENT_SYSCALL_ENTRY:
		on_syscall_entry(assembler, thread, event);
		break;
	case EVENT_SYSCALL_EXIT:
		on_syscall_exit(assembler, thread, event);
		break;
	default:
		break;
	}
	return NULL;
}

struct error *assembler_push(struct assembler *assembler, const struct event *event)
{
	struct thread *thread;

	switch (event->type) {
	case EVENT_NONE:
		return NULL;
	case EVENT_SWITCH_OUT:
	case EVENT_SWITCH_IN:
		on_switch(assembler, event);
		break;
	case EVENT_FORK:
		TRY(on_fork(assembler, event));
		break;
	case EVENT_EXIT:
		thread = tasks_find(&assembler->tasks, event->tid);
		if (thread)
			end_thread(assembler, thread, event);
		break;
	case EVENT_FAULT_LEFT:
		thread = tasks_find(&assembler->tasks, event->tid);
		if (thread && thread->pair.fault.time_ns == event->fault_began_ns)
			leave_fault(assembler, thread, event);
		break;
	case EVENT_LOSS:
		on_loss(assembler, event);
		break;
	case EVENT_MAPPINGS_LOST:
		on_mappings_lost(assembler);
		break;
	default:
		TRY(on_thread_event(assembler, event));
	}
	return sequencer_release(assembler->sequencer, event->time_ns);
}

struct error *assembler_advance(struct assembler *assembler, uint64_t now_ns)
{
	return sequencer_flush(assembler->sequencer, now_ns);
}

struct error *assembler_finish(struct assembler *assembler)
{
	MAP_EACH(entry, &assembler->tasks.threads) {
		struct thread *thread = entry->pointer;

		emit_syscall(assembler, &thread->syscall);
		if (thread->pair.place) {
			pair_abandon(&thread->pair, FAULT_UNKNOWN);
			emit_pair(assembler, &thread->pair);
		}
	}
	return sequencer_flush(assembler->sequencer, UINT64_MAX);
}

void assembler_each_open(struct assembler *assembler, uint64_t before_ns,
			 void (*visit)(void *context, const struct task *task,
				       const struct fault *fault),
			 void *context)
{
	MAP_EACH(entry, &assembler->tasks.threads) {
		const struct thread *thread = entry->pointer;

		if (thread->pair.place && thread->pair.fault.time_ns < before_ns)
			visit(context, &thread->task, &thread->pair.fault);
	}
}
