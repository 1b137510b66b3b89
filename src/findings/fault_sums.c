#include "findings/fault_sums.h"

#include "symbol/names.h"

void fault_sums_init(struct fault_sums *site_sums)
{
	table_init(&site_sums->table, sizeof(struct fault_sum), offsetof(struct fault_sum, id));
	site_sums->recent = NULL;
}

void fault_sums_free(struct fault_sums *site_sums)
{
	table_free(&site_sums->table);
}

void shares_free(struct shares *shares)
{
	strings_free(&shares->names);
	map_free(&shares->amounts);
}

void shares_add(struct shares *shares, char *name, uint64_t amount)
{
	string_id id = strings_add(&shares->names, name);

	if (id)
		map_set(&shares->amounts, id, map_get(&shares->amounts, id) + amount);
	shares->total += amount;
	free(name);
}

static bool goes_before(const struct map_entry *a, const struct map_entry *b)
{
	return a->value != b->value ? a->value > b->value : a->key < b->key;
}

static const struct map_entry *largest_after(const struct shares *shares,
					     const struct map_entry *previous)
{
	const struct map_entry *best = NULL;

	MAP_EACH(entry, &shares->amounts)
		if ((!previous || goes_before(previous, entry)) &&
		    (!best || goes_before(entry, best)))
			best = entry;
	return best;
}

void shares_describe(const struct shares *shares, const char *lead, struct buffer *out)
{
	enum { MOST_NAMES = 3, LEAST_PERCENT = 5 };
	const struct map_entry *shown[MOST_NAMES];
	size_t count = 0;

	for (const struct map_entry *entry = largest_after(shares, NULL);
	     entry && count < MOST_NAMES; entry = largest_after(shares, entry))
		if (!count || entry->value >= shares->total / 100 * LEAST_PERCENT)
			shown[count++] = entry;
		else
			break;
	for (size_t i = 0; i < count; i++) {
		double percent = 100.0 * (double)shown[i]->value / (double)shares->total;

		buffer_text(out, !i ? lead : i + 1 < count ? ", " : " and ");
		buffer_text(out, strings_get(&shares->names, (string_id)shown[i]->key));
		if (percent < 99.5)
			buffer_format(out, " (%.0f%%)", percent);
	}
}

char *name_of_code(struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);

	if (!name.object)
		return NULL;
	return string_format("%s%s%s", trace_string(trace, name.object), name.function ? "@" : "",
			     trace_string(trace, name.function) ?: "");
}

char *name_of_region(const struct trace *trace, mapping_id mapping)
{
	const char *region = trace_string(trace, catalog_mapping(&trace->catalog, mapping)->region);

	return region ? string_copy(region) : NULL;
}

char *name_of_process(const struct trace *trace, task_id id)
{
	const struct task *task = catalog_task(&trace->catalog, id);

	return string_format("%s/%d", trace_string(trace, task->comm) ?: "?", task->pid);
}
