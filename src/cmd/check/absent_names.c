#include "cmd/check/absent_names.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "linux/syscall_names.h"
#include "symbol/callers.h"
#include "symbol/code_roles.h"
#include "symbol/demangle.h"
#include "symbol/function_name.h"
#include "symbol/names.h"

struct search {
	struct name_visitor visitor;
	struct trace *trace;
	const struct filter_node *node;
	enum field_id field;
	char *typed; /* Without wildcards at its ends, parameters or mangling. */
	char *nearest;
	size_t distance;
	bool found;
	object_id object; /* Whose callers are being listed, or 0. */
};

/* The part that people type alone: a file without its folder, a function without its scopes. */
static char *core_of(enum field_id field, const char *name)
{
	if (field == FIELD_FILE || field == FIELD_CGROUP)
		return string_copy(text_basename(name));
	if (field == FIELD_OBJECT || field == FIELD_REGION)
		return string_format("%.*s", (int)strcspn(name + (*name == '['), ".]"),
				     name + (*name == '['));
	for (const char *scope; (scope = strstr(name, "::"));)
		name = scope + 2;
	/* Go's packages end with a dot, and sections begin with one. */
	return string_copy(!strchr(name, ':') && strchr(name, '.') ? strrchr(name, '.') + 1 : name);
}

static void consider(struct search *search, const char *name)
{
	if (search->found || !name)
		return;
	search->found = filter_node_names(search->node, name);

	size_t length =
		filter_node_is_of_symbols(search->node) ? function_name_plain(name) : strlen(name);
	AUTO_FREE char *plain = string_format("%.*s", (int)length, name);
	AUTO_FREE char *core = core_of(search->field, plain);
	struct suggestion suggestion = { search->typed, search->nearest, search->distance };

	suggestion_consider(&suggestion, plain);
	suggestion_consider(&suggestion, core);
	if (suggestion.best == search->nearest)
		return;
	free(search->nearest);
	search->nearest = string_copy(plain);
	search->distance = suggestion.distance;
}

static void consider_id(struct search *search, string_id name)
{
	consider(search, trace_string(search->trace, name));
}

static void visit(struct name_visitor *visitor, const struct listed_name *name)
{
	struct search *search = CONTAINER_OF(visitor, struct search, visitor);

	if (!search->object || !filter_node_is_of_symbols(search->node) ||
	    !function_is_passed_over(search->trace, search->object, name->text))
		consider(search, name->text);
}

/* The program first, so that its names win a tie, and the kernel's long list is seldom read. */
static void list_objects(struct search *search, enum name_list list, bool of_program)
{
	struct trace *trace = search->trace;

	for (object_id id = 1; id < trace->catalog.objects.count && !search->found; id++) {
		bool is_kernel = catalog_object(&trace->catalog, id)->type == OBJECT_KERNEL;

		if (of_program != (is_kernel || object_is_runtime(trace, id)) &&
		    !(is_kernel && trace_lacks(trace, GAP_USER_ONLY)))
			names_list(trace->names, id, list, &search->visitor);
	}
}

/* A recording has these even where its files are gone. */
static void list_sites(struct search *search)
{
	struct trace *trace = search->trace;

	for (site_id id = 1; id < trace->catalog.sites.count && !search->found; id++) {
		struct code_name name = names_code(trace->names, id);

		if (search->field == FIELD_OBJECT || search->field == FIELD_RELEASED_IN)
			consider_id(search, name.object);
		if (search->field != FIELD_OBJECT)
			consider_id(search, name.function);
	}
}

static void list_functions(struct search *search)
{
	list_objects(search, LIST_FUNCTIONS, true);
	if (search->field != FIELD_RELEASED_IN)
		list_objects(search, LIST_INLINED, true);
	list_objects(search, LIST_FUNCTIONS, false);
	list_sites(search);
}

/* The runtime's names are never those of a caller. */
static void list_callers(struct search *search, bool of_lines)
{
	struct trace *trace = search->trace;

	for (object_id id = 1; id < trace->catalog.objects.count && !search->found; id++) {
		if (!object_may_hold_callers(trace, id))
			continue;
		search->object = id;
		names_list(trace->names, id, of_lines ? LIST_LINES : LIST_FUNCTIONS,
			   &search->visitor);
		if (!of_lines)
			names_list(trace->names, id, LIST_INLINED, &search->visitor);
	}
	for (site_id id = 1; id < trace->catalog.sites.count && !search->found; id++) {
		struct caller caller = site_caller(trace, id);

		consider_id(search, of_lines ? caller.place : caller.function);
	}
}

static void list_files(struct search *search)
{
	struct trace *trace = search->trace;

	for (object_id id = 1; id < trace->catalog.objects.count; id++) {
		const struct object *object = catalog_object(&trace->catalog, id);
		const struct layout *layout =
			search->field == FIELD_SECTION ? names_layout(trace->names, id) : NULL;

		for (size_t i = 0; layout && i < layout->sections.count; i++)
			consider_id(search, layout->sections.items[i].name);
		if (search->field == FIELD_FILE && object->type == OBJECT_FILE)
			consider_id(search, object->path);
		if (search->field == FIELD_OBJECT || search->field == FIELD_RELEASED_IN ||
		    (search->field == FIELD_REGION && object->type == OBJECT_FILE))
			consider_id(search, object->name);
	}
}

static void list_tasks(struct search *search)
{
	const struct catalog *catalog = &search->trace->catalog;

	for (task_id id = 1; id < catalog->tasks.count; id++) {
		const struct task *task = catalog_task(catalog, id);
		AUTO_FREE char *stack = string_format("[stack:%d]", task->tid);

		if (search->field == FIELD_REGION)
			consider(search, stack);
		else
			consider_id(search,
				    search->field == FIELD_COMM ? task->comm : task->cgroup);
	}
}

static void list_regions(struct search *search)
{
	static const char *const always[] = { "[anon]", "[heap]", "[stack]", "[vdso]", "[vvar]" };
	const struct catalog *catalog = &search->trace->catalog;

	for (size_t i = 0; i < COUNT_OF(always); i++)
		consider(search, always[i]);
	for (mapping_id id = 1; id < catalog->mappings.count; id++)
		consider_id(search, catalog_mapping(catalog, id)->region);
	list_files(search);
	list_tasks(search);
}

static void list_holders(struct search *search)
{
	const struct trace *trace = search->trace;

	for (task_id id = 1; id < trace->catalog.tasks.count; id++) {
		const struct task *task = catalog_task(&trace->catalog, id);
		AUTO_FREE char *name =
			string_format("%s/%d", trace_string(trace, task->comm) ?: "?", task->tid);

		consider(search, name);
	}
}

/* Gives what the names are of, in words. */
static const char *list_candidates(struct search *search)
{
	const struct field *field = search->node->field;

	switch (search->field) {
	case FIELD_RELEASED_IN:
		list_files(search);
		list_functions(search);
		return "function or object";
	case FIELD_FUNCTION:
	case FIELD_STACK:
		list_functions(search);
		return "function";
	case FIELD_CALLER:
	case FIELD_ALLOCATED_IN:
		list_callers(search, false);
		return "function of your own";
	case FIELD_CALLER_SOURCE:
	case FIELD_ALLOCATED_SOURCE:
		list_callers(search, true);
		return "line of your own code";
	case FIELD_VARIABLE:
	case FIELD_SOURCE:
		for (int turn = 0; turn < 2; turn++)
			list_objects(search,
				     search->field == FIELD_SOURCE ? LIST_LINES : LIST_VARIABLES,
				     !turn);
		return search->field == FIELD_SOURCE ? "line of code" : "variable";
	case FIELD_OBJECT:
		consider(search, "kernel");
		consider(search, "[jit]");
		list_files(search);
		list_sites(search);
		break;
	case FIELD_FILE:
	case FIELD_SECTION:
		list_files(search);
		break;
	case FIELD_REGION:
		list_regions(search);
		break;
	case FIELD_COMM:
	case FIELD_CGROUP:
		list_tasks(search);
		break;
	case FIELD_HOLDER:
		list_holders(search);
		return "thread";
	case FIELD_HOLDER_CALL:
		for (const struct named_number *call = syscall_table(false); call->name; call++)
			consider(search, call->name);
		return "system call";
	default:
		for (size_t i = 0; i < field->word_count; i++)
			consider(search, field->words[i]);
	}
	return field->name;
}

static const char *other_causes(const struct search *search)
{
	switch (search->field) {
	case FIELD_FUNCTION:
	case FIELD_STACK:
	case FIELD_SOURCE:
	case FIELD_VARIABLE:
	case FIELD_RELEASED_IN:
	case FIELD_CALLER:
	case FIELD_CALLER_SOURCE:
	case FIELD_ALLOCATED_IN:
	case FIELD_ALLOCATED_SOURCE:
		if (!HAVE_ELF)
			return "\nthis build reads no symbols: install libelf-dev and libdw-dev";
		return trace_source_has(search->trace, SOURCE_IS_LIVE)
			       ? "\nif it is right, it was optimised away, or its file is stripped "
				 "or "
				 "was built without -g"
			       : "\nif it is right, it was optimised away, or its file is "
				 "stripped, "
				 "was built without -g, or is gone (see --symfs)";
	default:
		return "";
	}
}

char *absent_name(struct trace *trace, const struct filter_node *node)
{
	AUTO_FREE char *typed = demangle_text(node->text + strspn(node->text, "*"), 0);
	struct search search = {
		{ visit }, trace, node, (enum field_id)(node->field - fields), typed
	};

	if (filter_node_is_of_symbols(node))
		typed[function_name_plain(typed)] = '\0';
	while (text_ends(typed, "*"))
		typed[strlen(typed) - 1] = '\0';

	const char *what = list_candidates(&search);
	AUTO_FREE char *nearest = search.nearest;

	if (search.found)
		return NULL;
	return string_format("no %s that was traced %s '%s'%s%s%s%s", what,
			     filter_node_has_wildcards(node) ? "matches" : "is called", node->text,
			     nearest ? "\ndid you mean '" : "", nearest ?: "", nearest ? "'?" : "",
			     other_causes(&search));
}
