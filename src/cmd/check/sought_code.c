#include "cmd/check/sought_code.h"

#include "symbol/code_roles.h"
#include "symbol/function_name.h"
#include "symbol/names.h"

struct search {
	struct name_visitor visitor;
	struct sought_code *sought;
	object_id object;
	unsigned holding;
	bool is_runtime;
};

static void visit_function(struct name_visitor *visitor, const struct listed_name *name)
{
	struct search *search = CONTAINER_OF(visitor, struct search, visitor);
	struct sought_code *sought = search->sought;
	bool matches = filter_node_names(sought->node, name->text);
	bool is_described = !search->is_runtime &&
			    names_has_dwarf_at(sought->trace->names, search->object, name->address);

	search->holding |= HOLDING_IS_READABLE | (is_described ? HOLDING_HAS_DWARF : 0U);
	if (!matches)
		return;
	search->holding |= HOLDING_MATCH | (is_described ? 0U : HOLDING_BARE_MATCH) |
			   (name->is_ifunc ? HOLDING_IFUNC_MATCH : 0U);
	if (name->is_ifunc)
		strings_add_bytes(&sought->ifuncs, name->text, function_name_plain(name->text));
}

unsigned sought_code_holding(struct sought_code *sought, object_id object)
{
	struct trace *trace = sought->trace;
	unsigned known = (unsigned)map_get(&sought->holdings, object);

	/* A recording may give the layout later. */
	if (known || !names_segments(trace->names, object))
		return known;

	struct search search = { { visit_function },
				 sought,
				 object,
				 HOLDING_SEARCHED,
				 object_is_runtime(trace, object) };

	names_list(trace->names, object, LIST_FUNCTIONS, &search.visitor);
	map_set(&sought->holdings, object, search.holding);
	return search.holding;
}

static void search_new_objects(struct sought_code *sought)
{
	const struct catalog *catalog = &sought->trace->catalog;
	size_t size = catalog->objects.count + catalog->sites.count;

	for (object_id id = 1; size != sought->catalog_size && id < catalog->objects.count; id++)
		if (sought_code_holding(sought, id) & HOLDING_MATCH)
			*(object_is_runtime(sought->trace, id) ? &sought->in_runtime
							       : &sought->in_program) = true;
	sought->catalog_size = size;
}

bool sought_code_is_runtimes(struct sought_code *sought)
{
	search_new_objects(sought);
	return sought->in_runtime;
}

bool sought_code_is_programs(struct sought_code *sought)
{
	return !sought_code_is_runtimes(sought) && sought->in_program;
}

static void visit_inlined(struct name_visitor *visitor, const struct listed_name *name)
{
	struct search *search = CONTAINER_OF(visitor, struct search, visitor);

	if (filter_node_may_name(search->sought->node, name->text))
		search->holding |= HOLDING_INLINED_MATCH;
}

bool sought_code_is_inlined_in(struct sought_code *sought, object_id object)
{
	struct search search = {
		{ visit_inlined }, sought, object, sought_code_holding(sought, object)
	};

	if (search.holding & HOLDING_HAS_DWARF && !(search.holding & HOLDING_SEARCHED_INLINED)) {
		names_list(sought->trace->names, object, LIST_INLINED, &search.visitor);
		map_set(&sought->holdings, object, search.holding | HOLDING_SEARCHED_INLINED);
	}
	return search.holding & HOLDING_INLINED_MATCH;
}

static void visit_caller(struct name_visitor *visitor, const struct listed_name *name)
{
	struct sought_code *sought = CONTAINER_OF(visitor, struct search, visitor)->sought;

	if (!filter_node_may_name(sought->node, name->text))
		return;
	sought->makes_calls = true;
	sought->may_jump_to_runtime |= name->may_jump_to_runtime;
	sought->makes_tail_calls |= name->is_tail_call;
	strings_add(&sought->tail_callees, name->callee);
	if (name->is_tail_call || name->may_jump_to_runtime)
		strings_add_bytes(&sought->jumpers, name->text, function_name_plain(name->text));
}

static void search_calls(struct sought_code *sought)
{
	struct trace *trace = sought->trace;
	struct search search = { { visit_caller }, sought };

	for (object_id id = 1; id < trace->catalog.objects.count; id++) {
		unsigned holding = sought_code_holding(sought, id);

		sought->makes_calls |= (holding & HOLDING_BARE_MATCH) != 0;
		if (!(holding & HOLDING_HAS_DWARF) || holding & HOLDING_SEARCHED_CALLS)
			continue;
		names_list(trace->names, id, LIST_CALLERS, &search.visitor);
		map_set(&sought->holdings, id, holding | HOLDING_SEARCHED_CALLS);
	}
}

bool sought_code_is_leaf(struct sought_code *sought)
{
	struct trace *trace = sought->trace;
	bool is_described = false;

	/* A pattern may also match functions that nothing lists. */
	if (sought->makes_calls || filter_node_has_wildcards(sought->node))
		return false;
	search_calls(sought);
	for (object_id id = 1; id < trace->catalog.objects.count && !is_described; id++)
		is_described = sought_code_holding(sought, id) & HOLDING_MATCH ||
			       sought_code_is_inlined_in(sought, id);
	return is_described && !sought->makes_calls;
}

bool sought_code_tail_calls(struct sought_code *sought, const char *callee)
{
	search_calls(sought);
	if (!callee)
		return sought->makes_tail_calls;

	AUTO_FREE char *plain = string_format("%.*s", (int)function_name_plain(callee), callee);

	return strings_find(&sought->tail_callees, plain);
}

bool sought_code_may_enter_runtime(struct sought_code *sought)
{
	search_calls(sought);
	return sought->may_jump_to_runtime || sought_code_is_runtimes(sought);
}

bool sought_code_may_jump_from(struct sought_code *sought, const char *function)
{
	search_calls(sought);
	if (!function)
		return sought->makes_tail_calls || sought->may_jump_to_runtime;

	AUTO_FREE char *plain = string_format(
		"%.*s", (int)MIN(strcspn(function, "@"), function_name_plain(function)), function);

	return strings_find(&sought->jumpers, plain);
}

void sought_code_free(struct sought_code *sought)
{
	map_free(&sought->holdings);
	strings_free(&sought->ifuncs);
	strings_free(&sought->jumpers);
	strings_free(&sought->tail_callees);
}
