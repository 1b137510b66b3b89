#include "cmd/check/caller_doubt.h"

#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/code_roles.h"

static bool is_of_lines(const struct filter_node *node)
{
	return field_bit(node->field) & (FIELD_BIT(CALLER_SOURCE) | FIELD_BIT(ALLOCATED_SOURCE));
}

void caller_doubt_prepare(struct name_doubt *doubt)
{
	static char any[] = "*";
	static const struct filter_node any_function = { .op = FILTER_GLOB,
							 .field = &fields[FIELD_FUNCTION],
							 .text = any };

	/* A line may be in any function. */
	if (is_of_lines(doubt->sought.node) || !doubt->sought.node->text)
		doubt->sought.node = &any_function;
}

/* Whether a function that may be the one sought was called from `caller`, and left no frame. */
static bool link_may_hide(struct name_doubt *doubt, const struct filter_node *node, site_id inner,
			  site_id caller)
{
	if (doubt->sought.node == node)
		return name_doubt_link(doubt, inner, caller) != ANSWER_NO;

	const struct catalog *catalog = &doubt->sought.trace->catalog;
	const struct site *site = catalog_site(catalog, caller);

	return site->is_return && catalog_object(catalog, site->object)->type == OBJECT_FILE &&
	       !call_links_are_direct(doubt->links, inner, caller) &&
	       sought_code_may_jump_from(&doubt->sought, call_links_callee(doubt->links, caller));
}

/* ANSWER_NO if no frame of the user's is missing before `own`, or with 0 before the stack's end. */
static enum answer answer_for_frames(struct name_doubt *doubt, const struct filter_node *node,
				     stack_id stack, stack_id own)
{
	struct trace *trace = doubt->sought.trace;
	const struct frame *last = NULL;

	STACK_EACH(frame, &trace->catalog, stack) {
		bool is_own = frame == catalog_frame(&trace->catalog, own);

		/* A thread's function may end with a jump to memset, and leave no frame. */
		if (last && (is_own || (!own && last == catalog_frame(&trace->catalog, stack))) &&
		    link_may_hide(doubt, node, last->site, frame->site))
			return UNSURE_TAIL_CALL;
		last = frame;
		/* Only the runtime is further out than these. */
		if (is_own ||
		    text_matches_any(
			    "__libc_start_*main*,start_thread",
			    trace_string(trace, names_code(trace->names, frame->site).function)
				    ?: ""))
			return call_links_are_sound(doubt->links, stack, last) ? ANSWER_NO
									       : UNSURE_NO_CALLER;
	}
	return last && call_links_is_entry(doubt->links, last->site) &&
			       call_links_are_sound(doubt->links, stack, last)
		       ? ANSWER_NO
		       : UNSURE_NO_CALLER;
}

static enum answer answer_for_function(struct name_doubt *doubt, struct caller caller)
{
	enum answer answer =
		name_doubt_name(doubt, trace_string(doubt->sought.trace, caller.function));

	if (answer != ANSWER_NO)
		return answer;
	/* The function that the caller was inlined in isn't the caller. */
	answer = name_doubt_function(doubt, caller.site);
	return answer == ANSWER_YES ? ANSWER_NO : answer;
}

static enum answer answer_for_caller(struct name_doubt *doubt, struct filter_node *node,
				     struct caller caller, stack_id stack)
{
	struct trace *trace = doubt->sought.trace;
	const string_id name = is_of_lines(node) ? caller.place : caller.function;
	enum answer answer = ANSWER_NO;

	if (caller.site && !name)
		return is_of_lines(node) ? UNSURE_NO_DWARF : UNSURE_NO_SYMBOL;
	if (name && !node->text)
		return ANSWER_NO;
	if (name && is_of_lines(node))
		answer = filter_node_passes(node, trace, name) ? ANSWER_YES : ANSWER_NO;
	else if (name)
		answer = answer_for_function(doubt, caller);
	/* With no stack, it is the code that faulted. */
	if (answer != ANSWER_NO || (name && !stack))
		return answer;
	answer = answer_for_frames(doubt, node, stack, stack_from_caller(trace, stack));
	if (answer != ANSWER_NO)
		return answer;
	return node->op == FILTER_IS_NULL ? ANSWER_YES : ANSWER_NO;
}

static bool may_be_allocated(const struct trace *trace, const struct fault *fault)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (fault->allocation || fault->allocation_size)
		return true;
	/* A small block has a name only while the allocator touches it. Other memory is told in
	 * full. */
	if (trace->info.flags & TRACE_ALLOCATIONS)
		return mapping->type == REGION_UNKNOWN || mapping->type == REGION_HEAP ||
		       mapping->type == REGION_ANON;
	return !(mapping->flags & MAPPING_LOADED) && mapping->type != REGION_STACK &&
	       mapping->type != REGION_BSS && mapping->type != REGION_SPECIAL;
}

enum answer caller_doubt_judge(struct name_doubt *doubt, struct filter_node *node,
			       const struct fault *fault, bool is_loading)
{
	struct trace *trace = doubt->sought.trace;
	const bool is_of_caller = field_bit(node->field) & CALLER_FIELDS;
	const bool is_of_size = node->field == &fields[FIELD_ALLOCATION_SIZE];
	const stack_id stack = is_of_caller ? fault_caller_stack(fault) : fault->allocation;
	const struct caller caller =
		is_of_caller ? fault_caller(trace, fault) : stack_caller(trace, stack);
	const enum answer for_none = node->op == FILTER_IS_NULL ? ANSWER_YES : ANSWER_NO;

	if (is_of_size && fault->allocation_size)
		return filter_node_passes(node, trace, fault->allocation_size) ? ANSWER_YES
									       : ANSWER_NO;
	if (is_loading && !caller.site && (!is_of_size || trace->info.flags & TRACE_ALLOCATIONS))
		return for_none;
	if (!is_of_caller && (!stack || is_of_size))
		return may_be_allocated(trace, fault) ? UNSURE_NO_ALLOCATION : for_none;
	if (is_of_caller && !caller.site && (trace->needs.no_callers || trace->info.no_callers))
		return UNSURE_NO_CALLER;

	const uint64_t key = (uint64_t)stack << 32 | caller.site;

	if (!map_get(&doubt->stacks, key))
		map_set(&doubt->stacks, key, answer_for_caller(doubt, node, caller, stack));
	return (enum answer)map_get(&doubt->stacks, key);
}
