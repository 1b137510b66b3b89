#include "query/namesakes.h"

#include "query/credit.h"
#include "symbol/frames.h"
#include "symbol/short_paths.h"

#define SEVERAL_FILES UINT64_MAX

/* Not field_bit, since a grouping may have fields of its own. */
static bool is_of_lines(const struct field *field)
{
	return field == &fields[FIELD_SOURCE] || field == &fields[FIELD_CALLER_SOURCE] ||
	       field == &fields[FIELD_ALLOCATED_SOURCE] || field == &credit_fields[CREDIT_PLACE];
}

uint64_t namesakes_key(struct namesakes *namesakes, struct trace *trace, const struct field *field,
		       const struct fault *fault, uint64_t value)
{
	if (!is_of_lines(field))
		return value;

	string_id path = field == &fields[FIELD_SOURCE]
				 ? site_frames(trace, fault->site).lines->path
			 : field == &fields[FIELD_ALLOCATED_SOURCE]
				 ? stack_caller(trace, fault->allocation).path
				 : fault_caller(trace, fault).path;
	AUTO_FREE char *plain = path ? path_made_plain(trace_string(trace, path)) : NULL;

	return value | (uint64_t)strings_add(&namesakes->paths, plain) << 32;
}

static const char *path_in(const struct namesakes *namesakes, uint64_t key)
{
	return strings_get(&namesakes->paths, (string_id)(key >> 32));
}

/* A record of `keys` is the bits that say what is known, and then the values. */
static uint64_t key_at(const struct table *keys, uint32_t row, size_t column)
{
	return ((const uint64_t *)table_at(keys, row))[1 + column];
}

/* Rows that aren't shown count too, so that a label doesn't depend on --top. */
static void label_column(struct namesakes *namesakes, struct trace *trace, const struct table *keys,
			 size_t column, size_t columns)
{
	CLEANUP(map_free) struct map by_place = { 0 };
	CLEANUP(short_paths_free) struct short_paths paths = { 0 };

	for (uint32_t row = 1; row < keys->count; row++) {
		uint64_t key = key_at(keys, row, column),
			 known = map_get(&by_place, (string_id)key);

		map_set(&by_place, (string_id)key, known && known != key ? SEVERAL_FILES : key);
	}
	for (uint32_t row = 1; row < keys->count; row++) {
		uint64_t key = key_at(keys, row, column);

		if (map_get(&by_place, (string_id)key) == SEVERAL_FILES && path_in(namesakes, key))
			short_paths_add(&paths, path_in(namesakes, key));
	}
	for (size_t at = column; at < namesakes->values.count; at += columns) {
		uint64_t *value = &namesakes->values.items[at];
		const char *path = path_in(namesakes, *value);

		*value = (string_id)*value;
		if (!path || map_get(&by_place, *value) != SEVERAL_FILES)
			continue;

		const char *place = trace_string(trace, (string_id)*value);
		AUTO_FREE char *label = short_paths_place(
			&paths, path, strtoull((strrchr(place, ':') ?: ":") + 1, NULL, 10));

		if (strlen(label) > strlen(place))
			*value = catalog_add_string(&trace->catalog, label);
	}
}

void namesakes_label(struct namesakes *namesakes, struct trace *trace, const struct group_by *by,
		     const struct table *keys, struct group_rows rows)
{
	if (!namesakes->paths.texts.count)
		return;
	VECTOR_RESERVE(&namesakes->values, rows.count * by->count);
	namesakes->values.count = rows.count * by->count;
	for (size_t i = 0; i < rows.count; i++)
		rows.items[i].values = memcpy(&namesakes->values.items[i * by->count],
					      rows.items[i].values, by->count * sizeof(uint64_t));
	for (size_t column = 0; column < by->count; column++)
		if (is_of_lines(by->fields[column]))
			label_column(namesakes, trace, keys, column, by->count);
}

void namesakes_free(struct namesakes *namesakes)
{
	strings_free(&namesakes->paths);
	VECTOR_FREE(&namesakes->values);
}
