#include "assemble/assembler_state.h"
#include "assemble/generated_code.h"
#include "assemble/lost_mappings.h"
#include "assemble/short_stacks.h"
#include "assemble/thread_stacks.h"

enum { EVENTS_PER_ASKING = 64 }; /* Whether a round of forgetting is due. */

struct assembler *assembler_create(struct trace *trace, struct sink *next,
				   const struct assembler_options *options)
{
	struct assembler *assembler = NEW(struct assembler);

	assembler->trace = trace;
	assembler->options = *options;
	assembler->reorder = reorder_create(next);
	assembler->tasks.catalog = &trace->catalog;
	assembler->places.trace = trace;
	assembler->until_ns = UINT64_MAX;
	resolver_init(&assembler->resolver, trace, options->probe);
	assembler->maps_checker = (struct maps_checker){ &assembler->resolver, assembler->reorder };
	assembler->holder.keep = assembler_keep;
	trace_add_holder(trace, &assembler->holder);
	return assembler;
}

void assembler_destroy(struct assembler *assembler)
{
	if (!assembler)
		return;
	maps_checker_advance(&assembler->maps_checker, UINT64_MAX);
	holder_remove(&assembler->holder);
	reorder_destroy(assembler->reorder);
	short_stacks_destroy(assembler->resolver.short_stacks);
	unwinder_destroy(assembler->resolver.unwinder);
	SIDE_FREE(&assembler->resolver.stack_users);
	places_free(&assembler->places);
	VECTOR_FREE(&assembler->returning);
	tasks_free(&assembler->tasks);
	free(assembler);
}

void assembler_set_window(struct assembler *assembler, uint64_t from_ns, uint64_t until_ns)
{
	assembler->from_ns = from_ns;
	assembler->until_ns = until_ns;
}

static bool in_gap(const struct assembler *assembler, const struct event *event)
{
	return event->time_ns < assembler->gap_until_ns;
}

static bool needs_maps_check(const struct assembler *assembler, const struct thread *thread,
			     const struct fault *fault)
{
	bool is_exact = assembler->trace->info.flags & TRACE_EXACT_MAPPINGS &&
			!thread->process->program.labels_memory &&
			!thread->process->program.is_unverified;

	/* Amid a loss, no record would show that a mapping changed before the reading. */
	return assembler->options.probe && !is_exact && fault->type != FAULT_UNFINISHED &&
	       !(fault->evidence & EVIDENCE_NO_ADDRESS) &&
	       fault->time_ns >= assembler->mappings_lost_until_ns;
}

void assembler_emit_fault(struct assembler *assembler, struct thread *thread, reorder_slot place,
			  const struct fault *fault)
{
	/* Unfinished faults lose their stacks too, and the sampler never hears that they ended. */
	if (fault->type == FAULT_UNFINISHED && !fault->stack && fault->mode == MODE_USER &&
	    assembler->trace->engine == ENGINE_PERF &&
	    assembler->trace->needs.stacks == STACKS_DWARF)
		gaps_add(&assembler->trace->gaps, GAP_THINNED_STACKS);
	if (needs_maps_check(assembler, thread, fault))
		maps_checker_take(&assembler->maps_checker, thread, place, fault);
	else
		reorder_fault(assembler->reorder, place, fault);
}

static void emit_pair(struct assembler *assembler, struct thread *thread)
{
	assembler_emit_fault(assembler, thread, thread->pair.place, &thread->pair.fault);
	thread->pair.place = NO_SLOT;
}

void assembler_leave_fault(struct assembler *assembler, struct thread *thread,
			   const struct event *event)
{
	if (thread->returning || thread->ledger)
		assembler_settle(assembler, thread);
	if (!thread->pair.place)
		return;
	if (in_gap(assembler, event)) {
		cancel(assembler, &thread->pair.place);
		return;
	}
	pair_abandon(&thread->pair,
		     assembler->options.misses_completions ? FAULT_UNKNOWN : FAULT_UNFINISHED);
	emit_pair(assembler, thread);
}

static void note_cgroup(struct assembler *assembler, struct thread *thread, uint64_t cgroup_id)
{
	struct system_probe *probe = assembler->options.probe;
	const struct map *cgroups = assembler->options.cgroups;

	if ((!probe && !cgroups) || !cgroup_id || cgroup_id == thread->cgroup_id)
		return;
	thread->cgroup_id = cgroup_id;
	thread->task.cgroup =
		probe ? probe->cgroup_path(probe, cgroup_id, thread->task.pid, thread->task.tid)
		      : (string_id)map_get(cgroups, cgroup_id);
	thread->id = 0;
}

static void resolve_fault(struct assembler *assembler, struct thread *thread,
			  const struct event *event, struct fault *fault)
{
	struct resolver *resolver = &assembler->resolver;

	fault_from_event(event, fault);
	note_cgroup(assembler, thread, event->fault.cgroup_id);
	fault->task = tasks_id(&assembler->tasks, thread);
	if (fault->mode == MODE_USER)
		thread->process->program.is_loading = false;
	if (thread->process->set_aside.tree && event->time_ns >= assembler->mappings_lost_until_ns)
		lost_mappings_confirm(thread->process, fault);
	if (thread->stack.is_open)
		thread_stack_look(resolver, thread, &event->fault);
	if (!(fault->evidence & EVIDENCE_NO_IP))
		fault->site =
			resolve_code(resolver, thread->process, fault->ip, fault->mode, false);
	if (!(fault->evidence & EVIDENCE_NO_ADDRESS))
		fault->mapping = resolve_data(resolver, thread->process, fault->address);
	if (thread->process->jit)
		generated_code_faulted(resolver, thread->process, fault);
	if (event->fault.callchain.depth || event->fault.callchain.sample)
		resolve_fault_stacks(resolver, thread->process, &event->fault.callchain, fault);
	if (thread->cause.access && thread->cause.address == fault->address) {
		fault->observed_access = thread->cause.access;
		fault->evidence |= thread->cause.evidence;
	}
	thread->cause.access = ACCESS_UNKNOWN;
	if (HAVE_ELF && event->fault.sampled & SAMPLED_FOR_ACCESS && !fault->observed_access) {
		resolver->unwinder = resolver->unwinder ?: unwinder_create(resolver->trace);
		fault->observed_access = (uint8_t)unwinder_access(resolver->unwinder,
								  thread->process, &event->fault);
	}
	if (follows_allocations(assembler))
		assembler_find_block(assembler, thread, fault);
}

static void on_whole_fault(struct assembler *assembler, struct thread *thread,
			   const struct event *event)
{
	struct fault fault;

	if (!in_window(assembler, event))
		return;
	resolve_fault(assembler, thread, event, &fault);
	assembler_emit_fault(assembler, thread, NO_SLOT, &fault);
}

static void on_entry(struct assembler *assembler, struct thread *thread, const struct event *event)
{
	/* Past the window's end, completions may have been switched off before entries. */
	if (event->time_ns > assembler->until_ns)
		return;
	assembler_leave_fault(assembler, thread, event);
	if (!in_window(assembler, event))
		return;
	resolve_fault(assembler, thread, event, &thread->pair.fault);
	pair_begin(&thread->pair, event, assembler->options.sees_sleep);
	thread->pair.place = reorder_reserve(assembler->reorder, event->time_ns);
}

static void on_completion(struct assembler *assembler, struct thread *thread,
			  const struct event *event)
{
	struct pair *pair = &thread->pair;

	if (!in_window(assembler, event) ||
	    !pair_matches(pair, event, trace_page_size(assembler->trace))) {
		cancel(assembler, &pair->place);
		assembler_settle(assembler, thread);
		on_whole_fault(assembler, thread, event);
		return;
	}
	pair_complete(pair, event);
	if (event->fault.callchain.sample || (event->fault.callchain.depth && !pair->fault.stack))
		resolve_fault_stacks(&assembler->resolver, thread->process, &event->fault.callchain,
				     &pair->fault);
	/* A stack grows during the fault that needs it. */
	if (!pair->fault.mapping && !(pair->fault.evidence & EVIDENCE_NO_ADDRESS))
		pair->fault.mapping =
			resolve_data(&assembler->resolver, thread->process, pair->fault.address);
	if (follows_allocations(assembler))
		assembler_find_small_block(assembler, thread, &pair->fault);
	if (!assembler->trace->watched ||
	    !assembler_hold_completed(assembler, thread, &event->fault))
		emit_pair(assembler, thread);
}

static void on_switch(struct assembler *assembler, const struct event *event)
{
	struct thread *thread = tasks_find(&assembler->tasks, event->tid);

	if (!thread)
		return;
	/* It may resume on the CPU whose records are being lost. */
	if (in_gap(assembler, event))
		cancel(assembler, &thread->pair.place);
	else
		pair_switch(&thread->pair, event);
	assembler_on_delay(assembler, thread, event);
}

static void on_syscall_entry(struct assembler *assembler, struct thread *thread,
			     const struct event *event)
{
	assembler_leave_fault(assembler, thread, event);
	emit_syscall(assembler, &thread->syscall);
	if (!in_window(assembler, event))
		return;
	thread->syscall.notice = notice_of(assembler, NOTICE_SYSCALL, thread, event);
	thread->syscall.notice.syscall = event->syscall;
	thread->syscall.notice.syscall.duration_ns = UNMEASURED;
	thread->syscall.place = reorder_reserve(assembler->reorder, event->time_ns);
}

static void on_syscall_exit(struct assembler *assembler, struct thread *thread,
			    const struct event *event)
{
	struct notice *notice = &thread->syscall.notice;

	assembler_leave_fault(assembler, thread, event);
	/* sigreturn returns with no number. */
	if ((notice->syscall.name == event->syscall.name || !event->syscall.name) &&
	    event->time_ns >= notice->time_ns) {
		notice->syscall.result = event->syscall.result;
		notice->syscall.duration_ns = event->time_ns - notice->time_ns;
	}
	emit_syscall(assembler, &thread->syscall);
}

static void on_loss(struct assembler *assembler, const struct event *event)
{
	/* A loss is no thread's, but perf script shows the one that was running when it ended. */
	struct thread *running =
		assembler->trace->samples.has_details && event->tid > 0
			? assembler_thread(assembler, event->pid, event->tid, event)
			: NULL;
	struct notice notice = notice_of(assembler, NOTICE_LOSS, running, event);

	MAP_EACH(entry, &assembler->tasks.threads) {
		struct thread *thread = entry->pointer;

		if (thread->returning)
			thread->pair.fault.watched &= (uint8_t)~WATCHED_THROTTLE;
		assembler_settle(assembler, thread);
		cancel(assembler, &thread->pair.place);
		emit_syscall(assembler, &thread->syscall);
	}
	assembler->gap_until_ns = MAX(assembler->gap_until_ns, event->loss.until_ns);
	notice.loss = event->loss;
	if (event->loss.faults || event->loss.records)
		announce(assembler, &notice);
}

static struct error *on_thread_event(struct assembler *assembler, const struct event *event)
{
	struct thread *thread = assembler_thread(assembler, event->pid, event->tid, event);
	bool describes =
		event->type == EVENT_MAP || event->type == EVENT_COMM || event->type == EVENT_EXEC;

	if (!thread->process->described && !describes && assembler->options.probe) {
		TRY(assembler_adopt(assembler, event->pid));
		thread = assembler_thread(assembler, event->pid, event->tid, event);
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
	case EVENT_COMM:
	case EVENT_EXEC:
		assembler_on_comm(assembler, thread, event);
		break;
	case EVENT_HIDDEN:
		assembler_on_hidden(assembler, thread, event);
		break;
	case EVENT_SYSCALL_ENTRY:
		on_syscall_entry(assembler, thread, event);
		break;
	case EVENT_SYSCALL_EXIT:
		on_syscall_exit(assembler, thread, event);
		break;
	default:
		assembler_on_memory(assembler, thread, event);
	}
	return NULL;
}

struct error *assembler_push(struct assembler *assembler, const struct event *event)
{
	struct thread *thread;

	if (++assembler->events % EVENTS_PER_ASKING == 0)
		trace_forget_if_due(assembler->trace);
	if (assembler->returning.count && event->time_ns >= assembler->next_settling_ns)
		assembler_settle_due(assembler, event->time_ns);
	if (assembler->maps_checker.first)
		maps_checker_advance(&assembler->maps_checker, event->time_ns);
	switch (event->type) {
	case EVENT_NONE:
	case EVENT_USERFAULTFD:
		return NULL;
	case EVENT_ALLOCATION:
		if (follows_allocations(assembler))
			assembler_on_allocation(assembler, event);
		return NULL;
	case EVENT_ALLOCATIONS_LOST:
		if (follows_allocations(assembler))
			assembler_lose_allocations(assembler, event->loss.until_ns);
		return NULL;
	case EVENT_SWITCH_OUT:
	case EVENT_SWITCH_IN:
		on_switch(assembler, event);
		break;
	case EVENT_WAIT:
	case EVENT_WAIT_SEEN:
	case EVENT_WAKE:
	case EVENT_WORK:
	case EVENT_DISK_READ:
		thread = tasks_find(&assembler->tasks, event->tid);
		if (thread)
			assembler_on_delay(assembler, thread, event);
		break;
	case EVENT_CAUSES_LOST:
		assembler_lose_hidden(assembler, event->time_ns, event->loss.until_ns);
		assembler->causes_lost_until_ns =
			MAX(assembler->causes_lost_until_ns, event->loss.until_ns);
		break;
	case EVENT_FORK:
		TRY(assembler_on_fork(assembler, event));
		break;
	case EVENT_EXIT:
		assembler_on_exit(assembler, event);
		break;
	case EVENT_FAULT_LEFT:
		thread = tasks_find(&assembler->tasks, event->tid);
		if (thread && thread->pair.place &&
		    thread->pair.fault.time_ns == event->fault_began_ns)
			assembler_leave_fault(assembler, thread, event);
		break;
	case EVENT_LOSS:
		on_loss(assembler, event);
		break;
	case EVENT_MAPPINGS_LOST:
		assembler_on_mappings_lost(assembler, event);
		break;
	default:
		TRY(on_thread_event(assembler, event));
	}
	return reorder_release(assembler->reorder, event->time_ns);
}

struct error *assembler_advance(struct assembler *assembler, uint64_t now_ns)
{
	assembler_settle_due(assembler, now_ns);
	maps_checker_advance(&assembler->maps_checker, now_ns);
	return reorder_flush(assembler->reorder, now_ns);
}

struct error *assembler_finish(struct assembler *assembler)
{
	MAP_EACH(entry, &assembler->tasks.threads) {
		struct thread *thread = entry->pointer;

		emit_syscall(assembler, &thread->syscall);
		cancel(assembler, &thread->release.place);
		assembler_settle(assembler, thread);
		if (thread->pair.place) {
			pair_abandon(&thread->pair, FAULT_UNKNOWN);
			emit_pair(assembler, thread);
		}
	}
	/* No more events will come to explain the readings of /proc that are still waiting. */
	TRY(assembler_advance(assembler, UINT64_MAX));
	maps_checker_explain(&assembler->maps_checker);
	if (follows_allocations(assembler))
		assembler_explain_allocations(assembler);
	return NULL;
}

void assembler_each_open(struct assembler *assembler, uint64_t before_ns, bool only_asleep,
			 task_fault_visitor *visit, void *context)
{
	MAP_EACH(entry, &assembler->tasks.threads) {
		const struct thread *thread = entry->pointer;

		if (thread->pair.place && thread->pair.fault.time_ns < before_ns &&
		    (!only_asleep || thread->pair.asleep_since_ns))
			visit(context, &thread->task, &thread->pair.fault);
	}
}
