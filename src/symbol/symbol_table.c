#include "symbol/symbol_table.h"

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name,
		      uint32_t rank)
{
	VECTOR_PUSH(&table->entries,
		    (struct symbol_entry){ start, size, (uint32_t)table->names.size, rank });
	buffer_add(&table->names, name, strlen(name) + 1);
	table->sorted = false;
}

static int compare_entries(const void *left, const void *right)
{
	const struct symbol_entry *a = left;
	const struct symbol_entry *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->rank, b->rank);
}

struct symbol symbol_table_find(struct symbol_table *table, uint64_t address,
				struct strings *strings)
{
	size_t after = 0;

	if (!table->sorted)
		VECTOR_SORT(&table->entries, compare_entries);
	table->sorted = true;
	for (size_t end = table->entries.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (table->entries.items[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}

	const struct symbol_entry *entry = after ? &table->entries.items[after - 1] : NULL;

	if (!entry || address - entry->start >= entry->size)
		return (struct symbol){ 0 };
	return (struct symbol){ entry->start, entry->size,
				strings_add(strings, table->names.bytes + entry->name_offset) };
}

void symbol_table_free(struct symbol_table *table)
{
	VECTOR_FREE(&table->entries);
	buffer_free(&table->names);
}
