#include "query/listed_names.h"

#include "base/text.h"
#include "symbol/function_name.h"
#include "symbol/names.h"

#include <inttypes.h>

struct alias_search {
	struct name_visitor visitor;
	const struct strings *list;
	uint64_t start;
	bool ignores_versions;
	bool found;
};

static bool has_text(const struct strings *list, char *text)
{
	bool found = strings_find(list, text);

	free(text);
	return found;
}

/* perf leaves out a C++ function's parameters. */
static bool has_function(const struct alias_search *search, const char *name)
{
	size_t length = strchr(name, '(') ? function_name_plain(name) : strlen(name);

	return strings_find(search->list, name) ||
	       has_text(search->list, string_format("%.*s", (int)length, name)) ||
	       (search->ignores_versions && has_text(search->list, string_format("%s@", name)));
}

static void consider_alias(struct name_visitor *visitor, const struct listed_name *name)
{
	struct alias_search *search = CONTAINER_OF(visitor, struct alias_search, visitor);

	search->found |= name->address == search->start && has_function(search, name->text);
}

bool function_is_listed(const struct strings *list, struct trace *trace, site_id site)
{
	struct code_name code = names_code(trace->names, site);
	const char *shown = trace_string(trace, code.function);
	object_id object = catalog_site(&trace->catalog, site)->object;
	struct alias_search search = {
		.visitor = { consider_alias },
		.list = list,
		.start = code.address - code.function_offset,
		/* The names that a recording holds have none. */
		.ignores_versions = trace_source_has(trace, SOURCE_HOLDS_LAYOUTS) &&
				    catalog_object(&trace->catalog, object)->type == OBJECT_FILE,
	};

	if (!shown)
		return false;
	if (strings_find(list, shown))
		return true;
	for (const char *rest = shown; rest;) {
		AUTO_FREE char *name = function_name_next(&rest);

		if (has_function(&search, name))
			return true;
	}
	/* A dump of perf's own samples has perf's names, and goes by those alone. */
	if (!text_ends(shown, "@plt") && !trace->samples.has_details)
		names_list_at(trace->names, object, LIST_FUNCTIONS, search.start, &search.visitor);
	return search.found;
}

bool object_is_listed(const struct strings *list, struct trace *trace, site_id site)
{
	const char *name = trace_string(trace, names_code(trace->names, site).object);
	const struct object *object =
		catalog_object(&trace->catalog, catalog_site(&trace->catalog, site)->object);

	if (!name || strings_find(list, name))
		return name;
	if (object->type == OBJECT_KERNEL)
		return text_equal(name, "kernel") ? strings_find(list, "[kernel.kallsyms]") != 0
						  : has_text(list, string_format("[%s]", name));
	if (object->type == OBJECT_JIT)
		return has_text(list, string_format("[JIT] tid %" PRId32, object->pid)) ||
		       has_text(list, string_format("/tmp/perf-%" PRId32 ".map", object->pid));
	return strings_find(list, trace_string(trace, object->path) ?: name);
}
