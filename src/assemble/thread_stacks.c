#include "assemble/thread_stacks.h"

/* glibc's arenas begin at a multiple of this, often just above the unused end of another. */
#define ARENA_ALIGNMENT(address) ((address) > UINT32_MAX ? 64 * MIB : MIB)

static void label(struct resolver *resolver, struct thread *thread, const struct area *area,
		  struct range stack)
{
	AUTO_FREE char *name = string_format("[stack:%d]", thread->task.tid);
	struct mapping mapping = { .start = stack.start,
				   .end = stack.end,
				   .region = catalog_add_name(&resolver->trace->catalog, name),
				   .type = REGION_THREAD_STACK,
				   .flags = area->mapping.flags };

	address_space_map(&thread->process->stacks, &mapping);
	address_space_cut(&thread->process->space, stack.start);
	address_space_cut(&thread->process->space, stack.end);
	thread->stack = (struct stack_search){ .found = stack };
}

static const struct area *anonymous_area(struct process *process, uint64_t address)
{
	const struct area *area = address_space_find(&process->space, address);

	return area && area->mapping.type == REGION_ANON ? area : NULL;
}

static bool has_guard(struct process *process, uint64_t start)
{
	const struct area *below = anonymous_area(process, start - 1);

	/* A stack can begin where an arena would, but a guard is smaller than most unused ends. */
	return below && !below->mapping.flags &&
	       (start % ARENA_ALIGNMENT(start) ||
		start - below->mapping.start <= ARENA_ALIGNMENT(start) / 1024);
}

void thread_stack_inherit(struct resolver *resolver, struct thread *child,
			  const struct thread *parent, uint64_t time_ns)
{
	struct range stack = parent->stack.found;
	const struct area *area = anonymous_area(child->process, stack.start);

	if (child->process == parent->process)
		child->stack = (struct stack_search){ .offered = parent->last_mapped,
						      .born_ns = time_ns,
						      .is_open = true };
	else if (stack.end && area) /* It runs on a copy of the stack that it was forked from. */
		label(resolver, child, area, stack);
}

void thread_stack_adopt(struct resolver *resolver, struct thread *thread)
{
	if (thread->task.tid == thread->task.pid || thread->stack.found.end)
		return;

	uint64_t anchor = resolver->probe->stack_anchor(resolver->probe, thread->task.tid);
	const struct area *area = anchor ? anonymous_area(thread->process, anchor) : NULL;

	if (area && has_guard(thread->process, area->mapping.start))
		label(resolver, thread, area,
		      (struct range){ area->mapping.start,
				      page_above(anchor + 1, trace_page_size(resolver->trace)) });
	else if (!anchor)
		thread->stack = (struct stack_search){ .born_ns = UINT64_MAX, .is_open = true };
}

/* The stack that `address` is evidence for, or an empty range. */
static struct range recognise(struct resolver *resolver, struct thread *thread,
			      const struct area *area, uint64_t address, bool is_stack_pointer)
{
	const struct stack_search *search = &thread->stack;
	struct process *process = thread->process;
	struct range lowest = { area->mapping.start, area->history.first_end };
	bool is_first = is_stack_pointer && !search->has_looked;

	/* pthread_create maps a stack just before the clone. Two of three signs will do. */
	if (range_holds(search->offered, address) &&
	    is_stack_pointer + !process->idle_stacks + has_guard(process, search->offered.start) >=
		    2)
		return search->offered;
	if (!is_stack_pointer || !range_holds(lowest, address))
		return (struct range){ 0 };
	if (area->history.was_stack)
		return lowest;
	if (!is_first || area->history.born_ns > search->born_ns ||
	    !has_guard(process, lowest.start))
		return (struct range){ 0 };
	/* Memory from before the trace may have merged unseen with what lies above it. */
	if (!area->history.born_ns)
		lowest.end = page_above(address + 1, trace_page_size(resolver->trace));
	return lowest;
}

void thread_stack_look(struct resolver *resolver, struct thread *thread,
		       const struct fault_event *fault)
{
	struct process *process = thread->process;
	uint64_t address = fault->stack_pointer ?: fault->address;
	const struct area *area = anonymous_area(process, address);
	struct range stack = { 0 };

	if (area && !address_space_find(&process->stacks, address))
		stack = recognise(resolver, thread, area, address, fault->stack_pointer);
	thread->stack.has_looked = true;
	if (!stack.end)
		return;
	process->idle_stacks -= area->history.was_stack && process->idle_stacks;
	address_space_own(&process->space, area)->history.was_stack = false;
	label(resolver, thread, area, stack);
}

void thread_stack_retire(struct thread *thread)
{
	struct process *process = thread->process;
	struct range stack = thread->stack.found;
	const struct area *area = anonymous_area(process, stack.start);

	thread->stack = (struct stack_search){ 0 };
	if (!stack.end)
		return;
	address_space_unmap(&process->stacks, stack.start, stack.end);
	if (area && area->mapping.start == stack.start) {
		struct area_history *history = &address_space_own(&process->space, area)->history;

		history->was_stack = true;
		history->first_end = MIN(stack.end, area->mapping.end);
		process->idle_stacks++;
	}
}
