#include "cmd/check/name_doubt.h"

#include "base/text.h"
#include "symbol/code_roles.h"
#include "symbol/frames.h"
#include "symbol/function_name.h"

struct alias_search {
	struct name_visitor visitor;
	const struct sought_code *sought;
	bool found;
};

static object_id object_of(const struct trace *trace, site_id site)
{
	return catalog_site(&trace->catalog, site)->object;
}

static enum object_type type_of(const struct trace *trace, site_id site)
{
	return catalog_object(&trace->catalog, object_of(trace, site))->type;
}

static const char *function_of(struct trace *trace, site_id site)
{
	return trace_string(trace, names_code(trace->names, site).function);
}

/* The symbol's own address, where a return address may lie just past its end. */
static uint64_t start_of(struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);

	return name.address - name.function_offset;
}

/* Shared code passes only if all of the functions do. */
static enum answer answer_for_name(const struct filter_node *node, const char *name)
{
	bool any = false, all = true;

	if (text_equal(name, node->text))
		return ANSWER_YES;
	for (const char *rest = name; rest;) {
		AUTO_FREE char *one = function_name_next(&rest);
		bool matches = filter_node_names(node, one);

		any |= matches;
		all &= matches;
	}
	return !any ? ANSWER_NO : all ? ANSWER_YES : UNSURE_SHARED;
}

enum answer name_doubt_name(const struct name_doubt *doubt, const char *name)
{
	return answer_for_name(doubt->sought.node, name);
}

static void visit_alias(struct name_visitor *visitor, const struct listed_name *name)
{
	struct alias_search *search = CONTAINER_OF(visitor, struct alias_search, visitor);

	search->found |= filter_node_names(search->sought->node, name->text);
	/* memset's work is done by __memset_avx2, and that of a clone for each CPU by f.avx2. */
	VECTOR_EACH(ifunc, &search->sought->ifuncs.texts)
		search->found |= *ifunc && strstr(name->text, *ifunc);
}

static enum answer answer_for_aliases(struct name_doubt *doubt, site_id site, const char *function)
{
	struct trace *trace = doubt->sought.trace;
	struct alias_search search = { { visit_alias }, &doubt->sought };

	sought_code_holding(&doubt->sought, object_of(trace, site));

	bool has_all = names_list_at(trace->names, object_of(trace, site), LIST_FUNCTIONS,
				     start_of(trace, site), &search.visitor);

	return search.found || (!has_all && text_ends(function, SHARED_OTHERS SHARED_MARK))
		       ? UNSURE_SHARED
		       : ANSWER_NO;
}

static bool nameless_code_may_match(struct name_doubt *doubt, site_id site)
{
	struct sought_code *sought = &doubt->sought;
	object_id object = object_of(sought->trace, site);

	if (type_of(sought->trace, site) == OBJECT_KERNEL)
		return !sought_code_is_programs(sought);
	if (site_is_glue(sought->trace, site))
		return false;
	if (!object_is_runtime(sought->trace, object) || doubt->tests_object)
		return true;

	unsigned holding = sought_code_holding(sought, object);

	return (holding & HOLDING_MATCH && filter_node_has_wildcards(sought->node)) ||
	       (holding & HOLDING_IFUNC_MATCH &&
		!catalog_site(&sought->trace->catalog, site)->is_return);
}

/* Whether the function may have been inlined here with nothing to show for it. */
static bool may_hide_inlined(struct sought_code *sought, site_id site)
{
	struct trace *trace = sought->trace;
	object_id object = object_of(trace, site);

	if (type_of(trace, site) == OBJECT_KERNEL || object_is_runtime(trace, object) ||
	    site_is_glue(trace, site) ||
	    names_has_dwarf_at(trace->names, object, start_of(trace, site)))
		return false;

	unsigned holding = sought_code_holding(sought, object);

	/* Without the file, there is only what a recording saved. */
	if (!(holding & HOLDING_IS_READABLE) && type_of(trace, site) != OBJECT_JIT)
		return !names_source(trace->names, site).count;
	return holding & HOLDING_BARE_MATCH ||
	       (!(holding & HOLDING_HAS_DWARF) &&
		(filter_node_has_wildcards(sought->node) || !sought_code_is_programs(sought)));
}

static enum answer answer_for_site(struct name_doubt *doubt, site_id site)
{
	struct trace *trace = doubt->sought.trace;
	const struct filter_node *node = doubt->sought.node;
	const char *function = function_of(trace, site);
	struct source_lines source = site_frames(trace, site);
	enum answer answer = function ? answer_for_name(node, function) : ANSWER_NO;

	for (size_t i = 0; i < source.count; i++) {
		const char *called = trace_string(trace, source.lines[i].function);

		/* A recording may hold the lines of just one of the functions that share the code.
		 */
		if (!called || answer == UNSURE_SHARED)
			continue;
		if (filter_node_names(node, called))
			return ANSWER_YES;
		if (i + 1 < source.count && filter_node_may_name(node, called))
			answer = answer_either(answer, UNSURE_SHARED);
	}
	if (answer != ANSWER_NO)
		return answer;
	if (!function)
		return nameless_code_may_match(doubt, site) ? UNSURE_NO_SYMBOL : ANSWER_NO;
	/* Shared code has no lines, and so nothing to show what was inlined in it. */
	if (function_name_is_shared(function) &&
	    !object_is_runtime(trace, object_of(trace, site)) &&
	    sought_code_is_inlined_in(&doubt->sought, object_of(trace, site)))
		return UNSURE_SHARED;
	return answer_either(answer_for_aliases(doubt, site, function),
			     may_hide_inlined(&doubt->sought, site) ? UNSURE_NO_DWARF : ANSWER_NO);
}

enum answer name_doubt_function(struct name_doubt *doubt, site_id site)
{
	if (!map_get(&doubt->sites, site))
		map_set(&doubt->sites, site, answer_for_site(doubt, site));
	return (enum answer)map_get(&doubt->sites, site);
}

enum answer name_doubt_link(struct name_doubt *doubt, site_id inner, site_id caller)
{
	struct sought_code *sought = &doubt->sought;
	struct trace *trace = sought->trace;

	if (!catalog_site(&trace->catalog, caller)->is_return ||
	    type_of(trace, caller) == OBJECT_KERNEL || type_of(trace, caller) == OBJECT_JIT)
		return ANSWER_NO;

	const char *callee = call_links_callee(doubt->links, caller);
	AUTO_FREE char *target =
		callee ? string_format("%.*s", (int)strcspn(callee, "@"), callee) : NULL;
	enum answer answer = target ? answer_for_name(sought->node, target) : ANSWER_NO;
	bool is_into_runtime = object_is_runtime(trace, object_of(trace, inner));
	bool is_from_runtime =
		object_is_runtime(trace, object_of(trace, caller)) || site_is_glue(trace, caller);

	if (answer != ANSWER_NO || call_links_are_direct(doubt->links, inner, caller) ||
	    (is_into_runtime && callee && text_ends(callee, "@plt")))
		return answer;
	/* Every stack begins with calls through pointers, so those need a closer likeness. */
	if (is_from_runtime)
		return sought_code_tail_calls(sought, function_of(trace, inner) ?: "")
			       ? UNSURE_TAIL_CALL
			       : ANSWER_NO;
	/* A call through a pointer or the GOT doesn't say what it called first. */
	if (is_into_runtime && !callee && sought_code_may_enter_runtime(sought))
		return UNSURE_TAIL_CALL;
	return sought_code_tail_calls(sought, NULL) ? UNSURE_TAIL_CALL : ANSWER_NO;
}

/* A signal's trampoline made no call, and nor did the frame after it, unless that is missing. */
static bool lacks_interrupted_frame(struct trace *trace, stack_id stack)
{
	bool is_first = true, follows_trampoline = false;

	STACK_EACH(frame, &trace->catalog, stack) {
		bool is_return = catalog_site(&trace->catalog, frame->site)->is_return;

		if (type_of(trace, frame->site) == OBJECT_KERNEL)
			continue;
		if (is_return && follows_trampoline)
			return true;
		follows_trampoline = !is_return && !is_first && !follows_trampoline;
		is_first = false;
	}
	return false;
}

static enum answer answer_for_stack(struct name_doubt *doubt, stack_id stack, bool is_loading)
{
	struct trace *trace = doubt->sought.trace;
	bool is_runtimes = sought_code_is_runtimes(&doubt->sought);
	enum answer answer = ANSWER_NO;
	const struct frame *last = NULL;
	bool is_whole = false;

	STACK_EACH(frame, &trace->catalog, stack) {
		/* A frame in no object is junk from following frame pointers, as is all beyond it.
		 */
		if (last && !object_of(trace, frame->site))
			break;
		answer = answer_either(answer, name_doubt_function(doubt, frame->site));
		if (last && answer != ANSWER_YES)
			answer = answer_either(answer,
					       name_doubt_link(doubt, last->site, frame->site));
		/* Only the runtime is further out than these. */
		is_whole = !is_runtimes && text_matches_any("main,__libc_start_*main*,start_thread",
							    function_of(trace, frame->site) ?: "");
		last = frame;
		if (answer == ANSWER_YES || is_whole)
			break;
	}
	/* An exec's own faults have no user stack. */
	if (answer != ANSWER_NO || !last ||
	    (is_loading && (!is_runtimes || type_of(trace, last->site) == OBJECT_KERNEL)))
		return answer;
	if (lacks_interrupted_frame(trace, stack))
		return UNSURE_SHORT_STACK;
	is_whole = is_whole || call_links_is_entry(doubt->links, last->site);
	return (is_whole && call_links_are_sound(doubt->links, stack, last)) ||
			       sought_code_is_leaf(&doubt->sought)
		       ? ANSWER_NO
		       : UNSURE_SHORT_STACK;
}

static enum answer answer_without_stack(struct name_doubt *doubt, site_id site, bool is_loading)
{
	enum answer answer = name_doubt_function(doubt, site);

	if (answer != ANSWER_NO || (is_loading && !sought_code_is_runtimes(&doubt->sought)) ||
	    sought_code_is_leaf(&doubt->sought))
		return answer;
	return UNSURE_NO_STACK;
}

enum answer name_doubt_stack(struct name_doubt *doubt, const struct fault *fault, bool is_loading)
{
	uint64_t key = (uint64_t)(fault->stack ?: fault->site) << 2 | (fault->stack ? 2U : 0U) |
		       is_loading;

	if (!map_get(&doubt->stacks, key))
		map_set(&doubt->stacks, key,
			fault->stack ? answer_for_stack(doubt, fault->stack, is_loading)
				     : answer_without_stack(doubt, fault->site, is_loading));
	return (enum answer)map_get(&doubt->stacks, key);
}

enum answer name_doubt_variable(struct name_doubt *doubt, const struct fault *fault)
{
	struct trace *trace = doubt->sought.trace;
	struct symbol variable = names_data(trace->names, fault->mapping, fault->address).variable;
	uint64_t key = (uint64_t)fault->mapping << 32 | variable.name;
	struct alias_search search = { { visit_alias }, &doubt->sought };

	if (map_get(&doubt->variables, key))
		return (enum answer)map_get(&doubt->variables, key);

	bool matches = filter_node_names(doubt->sought.node, trace_string(trace, variable.name));

	if (!matches)
		names_list_at(trace->names,
			      catalog_mapping(&trace->catalog, fault->mapping)->object,
			      LIST_VARIABLES, variable.start, &search.visitor);

	enum answer answer = matches ? ANSWER_YES : search.found ? UNSURE_SHARED : ANSWER_NO;

	map_set(&doubt->variables, key, answer);
	return answer;
}

void name_doubt_free(struct name_doubt *doubt)
{
	sought_code_free(&doubt->sought);
	map_free(&doubt->sites);
	map_free(&doubt->stacks);
	map_free(&doubt->variables);
}
