/*
 * Gives a fault the call that allocated its memory. Only blocks of a page or more are told of. A
 * smaller one is known only while the allocator itself touches it, by the fault's own stack.
 */
#include "assemble/assembler_state.h"
#include "base/text.h"
#include "symbol/code_roles.h"

#include <stdio.h>

/* An allocator's own frames are fewer than the first. Those that map its arenas lie innermost. */
enum { MAX_ALLOCATOR_DEPTH = 32, MAX_ARENA_DEPTH = 12 };

static struct range range_of(uint64_t start, uint64_t size)
{
	return (struct range){ start, size > UINT64_MAX - start ? UINT64_MAX : start + size };
}

static void count_unreached(struct assembler *assembler, const struct process *process,
			    enum allocation_reach reach)
{
	struct unreached *unreached = &assembler->unreached;

	assembler->trace->info.flags |= TRACE_MISSES_ALLOCATIONS;
	if (!unreached->programs[reach]++)
		snprintf(unreached->example[reach], sizeof(unreached->example[reach]), "%s",
			 trace_string(assembler->trace, process->first_thread->task.comm) ?: "?");
}

void assembler_end_allocations(struct assembler *assembler, struct process *process)
{
	if (process->blocks.is_awaited)
		count_unreached(assembler, process, REACH_NONE);
	process->blocks.is_awaited = false;
}

static void on_start(struct assembler *assembler, struct process *process,
		     const struct allocation_step *step)
{
	address_space_clear(&process->blocks.space);
	process->blocks = (struct live_blocks){ .helper = range_of(step->address, step->size),
						.callers = range_of(step->mark, step->mark_size),
						.has_own_allocator = step->reach == REACH_MAPPINGS,
						.is_sandboxed = step->reach == REACH_SANDBOXED };
	if (step->reach != REACH_ALL && step->reach < REACHES)
		count_unreached(assembler, process, step->reach);
}

static void add_block(struct process *process, struct range range, struct allocation allocation,
		      uint64_t time_ns)
{
	struct area *area =
		address_space_map(&process->blocks.space,
				  &(struct mapping){ .start = range.start, .end = range.end });

	if (area)
		area->history =
			(struct area_history){ .announced_ns = time_ns, .allocation = allocation };
}

/* Gives what it was, or zeros. */
static struct range remove_block(struct process *process, uint64_t address,
				 struct allocation *allocation)
{
	const struct area *area = address_space_find(&process->blocks.space, address);

	if (!area)
		return (struct range){ 0 };
	*allocation = area->history.allocation;

	/* Something may have been mapped over its middle. */
	struct range range = range_of(address, MAX(area->mapping.end - address, allocation->size));

	address_space_unmap(&process->blocks.space, range.start, range.end);
	return range;
}

/* The library knows the allocators that are libraries. One inside the program has only names. */
static bool is_for_arena(struct assembler *assembler, const struct process *process, stack_id stack)
{
	for (int depth = 0; stack && depth < MAX_ARENA_DEPTH; depth++) {
		const struct frame frame = *catalog_frame(&assembler->trace->catalog, stack);

		if (range_holds(process->blocks.callers, frame.ip))
			return false;
		if (!range_holds(process->blocks.helper, frame.ip) &&
		    site_maps_arenas(assembler->trace, frame.site))
			return true;
		stack = frame.caller;
	}
	return false;
}

static void on_call(struct assembler *assembler, struct process *process,
		    struct allocating_call *call, const struct event *event)
{
	const struct allocation_step *step = &event->allocation.step;

	*call = (struct allocating_call){ .mark = step->mark };
	if (step->address)
		call->old = remove_block(process, step->address, &call->old_allocation);
	/* Its return may be among what is lost. */
	if (event->time_ns <= assembler->allocations_lost_until_ns) {
		*call = (struct allocating_call){ 0 };
		return;
	}
	call->is_open = true;
	call->allocation =
		(struct allocation){ step->size, resolve_stack(&assembler->resolver, process,
							       &event->allocation.callchain) };
	if (!is_for_arena(assembler, process, call->allocation.stack))
		return;
	/* Its name would pass to every block in it. */
	*call = (struct allocating_call){ 0 };
	if (!process->blocks.has_own_allocator)
		count_unreached(assembler, process, REACH_MAPPINGS);
	process->blocks.has_own_allocator = true;
}

static void on_return(struct process *process, struct allocating_call *call,
		      const struct allocation_step *step, uint64_t time_ns)
{
	const struct range range = range_of(step->address, step->size);
	const bool is_known = call->mark && call->mark == step->mark;

	if (is_known && step->address)
		add_block(process, range, call->allocation, time_ns);
	else if (is_known)
		add_block(process, call->old, call->old_allocation, time_ns);
	else if (step->address)
		address_space_unmap(&process->blocks.space, range.start, range.end);
	*call = (struct allocating_call){ 0 };
}

void assembler_on_allocation(struct assembler *assembler, const struct event *event)
{
	const struct allocation_step *step = &event->allocation.step;
	const struct range range = range_of(step->address, step->size);
	struct process *process = tasks_find_process(&assembler->tasks, event->pid);
	struct thread *thread = tasks_find(&assembler->tasks, event->tid);
	/* A thread that isn't traced still frees the blocks of those that are. */
	struct allocating_call unkept = { 0 };
	struct allocating_call *call =
		thread && thread->process == process ? &thread->allocating : &unkept;

	/* Another thread may have been in a call as the library fell silent. */
	if (!process || (process->blocks.is_sandboxed && step->action != ALLOCATION_START))
		return;
	switch (step->action) {
	case ALLOCATION_START:
		on_start(assembler, process, step);
		break;
	case ALLOCATION_CALL:
		on_call(assembler, process, call, event);
		break;
	case ALLOCATION_RETURN:
		on_return(process, call, step, event->time_ns);
		break;
	case ALLOCATION_THROW:
		call->is_open = false;
		break;
	case ALLOCATION_FREE:
		remove_block(process, step->address, &unkept.allocation);
		break;
	case ALLOCATION_UNMAP:
		address_space_unmap(&process->blocks.space, range.start, range.end);
		break;
	default:
		break;
	}
}

void assembler_lose_allocations(struct assembler *assembler, uint64_t until_ns)
{
	assembler->trace->info.flags |= TRACE_MISSES_ALLOCATIONS;
	assembler->allocations_lost_until_ns = MAX(assembler->allocations_lost_until_ns, until_ns);
	MAP_EACH(entry, &assembler->tasks.threads)
		((struct thread *)entry->pointer)->allocating = (struct allocating_call){ 0 };
	MAP_EACH(entry, &assembler->tasks.processes) {
		struct process *process = entry->pointer;

		address_space_clear(&process->blocks.space);
		process->blocks.is_awaited = false;
	}
}

/* An allocator faults on its code, its variables and the stack too, and those are no block's. */
static bool is_allocators_work(const struct assembler *assembler, const struct process *process,
			       const struct fault *fault)
{
	const uint32_t type =
		fault->mapping ? catalog_mapping(&assembler->trace->catalog, fault->mapping)->type
			       : REGION_UNKNOWN;

	return (type == REGION_HEAP || type == REGION_ANON) &&
	       !range_holds(process->blocks.helper, fault->ip);
}

void assembler_find_small_block(struct assembler *assembler, const struct thread *thread,
				struct fault *fault)
{
	const stack_id stack = fault->short_stack ?: fault->stack;
	const struct catalog *catalog = &assembler->trace->catalog;

	if (fault->allocation || fault->allocation_size ||
	    !is_allocators_work(assembler, thread->process, fault))
		return;

	stack_id next = stack;

	for (int depth = 0; next && depth < MAX_ALLOCATOR_DEPTH; depth++) {
		if (range_holds(thread->process->blocks.callers,
				catalog_frame(catalog, next)->ip)) {
			fault->allocation = next;
			return;
		}
		next = catalog_frame(catalog, next)->caller;
	}
}

void assembler_find_block(struct assembler *assembler, struct thread *thread, struct fault *fault)
{
	const struct area *area =
		fault->evidence & EVIDENCE_NO_ADDRESS
			? NULL
			: address_space_find(&thread->process->blocks.space, fault->address);
	const struct allocation *allocation = area ? &area->history.allocation : NULL;

	if (!area && thread->allocating.is_open && !thread->process->blocks.is_sandboxed &&
	    is_allocators_work(assembler, thread->process, fault))
		allocation = &thread->allocating.allocation;
	if (allocation) {
		fault->allocation = allocation->stack;
		fault->allocation_size = allocation->size;
	}
	assembler_find_small_block(assembler, thread, fault);
}

void assembler_explain_allocations(struct assembler *assembler)
{
	static const char *const reasons[REACHES] = {
		[REACH_NONE] = ("it is static or set-id, has another word size, user or namespace, "
				"or was started out of pgflt's reach"),
		[REACH_MAPPINGS] = "it has its allocator linked in, whose blocks have no names",
		[REACH_SANITIZED] = "it has a sanitizer's allocator",
		[REACH_SANDBOXED] = "it set a seccomp filter, which might forbid pgflt's calls",
		[REACH_REFUSED] = "its calls to the allocator can't be redirected",
	};
	const struct unreached *unreached = &assembler->unreached;

	MAP_EACH(entry, &assembler->tasks.processes)
		assembler_end_allocations(assembler, entry->pointer);
	for (size_t reach = 0; reach < REACHES; reach++) {
		const uint64_t count = unreached->programs[reach];
		AUTO_BUFFER who = { 0 };

		if (!count)
			continue;
		if (count > 1)
			buffer_format(&who, "%s programs, such as ", show_count(count).text);
		text_printable(&who, unreached->example[reach]);
		remark(&assembler->trace->remarks, REMARK_WARNING,
		       "allocations weren't followed in %s: %s", buffer_string(&who),
		       reasons[reach]);
	}
}
