/* The ids that the assembler holds between events. */
#include "assemble/assembler_state.h"

enum { MAX_SPARED_FRAMES = 32768 };

static void keep_thread(struct trace *trace, const struct thread *thread)
{
	trace_keep(trace, ID_TASK, thread->id);
	trace_keep(trace, ID_STRING, thread->task.comm);
	trace_keep(trace, ID_STRING, thread->task.cgroup);
	trace_keep(trace, ID_TASK, thread->exec_origin.task);
	trace_keep(trace, ID_FRAME, thread->exec_origin.stack);
	trace_keep(trace, ID_FRAME, thread->allocating.allocation.stack);
	trace_keep(trace, ID_FRAME, thread->allocating.old_allocation.stack);
	if (thread->ledger)
		ledger_keep(thread->ledger, trace);
	if (thread->pair.place || thread->returning)
		trace_keep_fault(trace, &thread->pair.fault);
	if (thread->syscall.place)
		trace_keep_notice(trace, &thread->syscall.notice);
	if (thread->release.place)
		trace_keep_mapping(trace, &thread->release.source);
}

static void keep_process(struct trace *trace, struct process *process)
{
	trace_keep(trace, ID_OBJECT, process->jit);
	trace_keep(trace, ID_OBJECT, process->program.executable);
	address_space_keep(&process->space, trace);
	address_space_keep(&process->stacks, trace);
	address_space_keep(&process->set_aside, trace);
	address_space_keep(&process->blocks.space, trace);
}

/* A running process has its stacks again, and a recording would have to define them anew. */
static void keep_stacks(const struct assembler *assembler, struct trace *trace)
{
	const int32_t *users = assembler->resolver.stack_users.items;

	if (trace_count_ids(trace, ID_FRAME) > MAX_SPARED_FRAMES)
		return;
	for (stack_id id = 1; id < assembler->resolver.stack_users.count; id++)
		if (users[id] && tasks_find_process(&assembler->tasks, users[id]))
			trace_keep(trace, ID_FRAME, id);
}

void assembler_keep(struct holder *holder, struct trace *trace)
{
	struct assembler *assembler = CONTAINER_OF(holder, struct assembler, holder);
	struct resolver *resolver = &assembler->resolver;

	MAP_EACH(entry, &assembler->tasks.threads)
		keep_thread(trace, entry->pointer);
	MAP_EACH(entry, &assembler->tasks.processes)
		keep_process(trace, entry->pointer);
	keep_stacks(assembler, trace);
	maps_checker_keep(&assembler->maps_checker, trace);
	reorder_keep(assembler->reorder, trace);
	trace_keep(trace, ID_OBJECT, resolver->kernel);
	memset(resolver->recent_sites, 0, sizeof(resolver->recent_sites));
}
