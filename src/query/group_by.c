#include "base/text.h"
#include "query/grouping.h"

const char *const figure_names[FIGURES] = {
	[FIGURE_FAULTS] = "faults",	[FIGURE_MAJOR] = "major",
	[FIGURE_REFAULTS] = "refaults", [FIGURE_PAGES] = "pages",
	[FIGURE_STALL] = "stall_ns",	[FIGURE_P50] = "p50_ns",
	[FIGURE_P99] = "p99_ns",	[FIGURE_MAX] = "max_ns",
	[FIGURE_BYTES] = "bytes",	[FIGURE_MOST_BYTES] = "bytes_at_most",
};

struct error *figure_find(const char *name, enum figure *figure)
{
	AUTO_FREE char *with_unit = string_format("%s_ns", name);

	for (*figure = 0; *figure < FIGURES; ++*figure)
		if (text_equal(figure_names[*figure], name) ||
		    text_equal(figure_names[*figure], with_unit))
			return NULL;
	return error_remedy(error_new("there is no figure '%s'", name),
			    "the figures are: faults major refaults pages bytes stall p50 p99 max");
}

bool group_by_has(const struct group_by *by, enum field_id field)
{
	for (size_t i = 0; i < by->count; i++)
		if (by->fields[i] == &fields[field])
			return true;
	return false;
}

void group_by_add(struct group_by *by, enum field_id field)
{
	if (!group_by_has(by, field))
		by->fields[by->count++] = &fields[field];
}

static const char *own_name(const char *name)
{
	static const char *const perf_keys[][2] = {
		{ "dso", "object" },
		{ "sym", "function" },
		{ "symbol", "function" },
		{ "symbol_daddr", "variable" },
		{ "dso_daddr", "region" },
		{ "srcline", "source" },
		{ "data_page_size", "page_size" },
	};

	for (size_t i = 0; i < COUNT_OF(perf_keys); i++)
		if (text_equal(name, perf_keys[i][0]))
			return perf_keys[i][1];
	return name;
}

struct error *group_by_parse(struct group_by *by, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);
	bool any = false;

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ", ");
		const struct field *field;

		if (!*name)
			continue;
		TRY(field_find(own_name(name), &field));
		group_by_add(by, (enum field_id)(field - fields));
		any = true;
	}
	return any ? NULL
		   : error_remedy(error_new("no field was named"),
				  "give one or more, such as comm,function");
}

void group_by_request(const struct group_by *by, struct field_request *request)
{
	request->shown |= FIELD_BIT(REFAULT) | FIELD_BIT(ADDRESS);
	for (size_t i = 0; i < by->count; i++)
		request->named |= field_bit(by->fields[i]);
}
