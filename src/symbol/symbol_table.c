#include "symbol/symbol_table.h"

enum { RADIX_BITS = 10, RADIX = 1 << RADIX_BITS, MAX_UNSORTED = 256 };

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, uint32_t name,
		      uint8_t rank)
{
	if (size <= MAX_SYMBOL_SIZE && start + size >= start)
		VECTOR_PUSH(&table->entries,
			    (struct symbol_entry){ start, size & MAX_SYMBOL_SIZE, rank, name, 0 });
}

static void sort_by_digit(const struct symbol_entry *from, struct symbol_entry *to, size_t count,
			  unsigned shift)
{
	size_t next[RADIX + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % RADIX]++] = from[i];
}

/* A radix sort: it is stable, and qsort would be most of the cost of naming a large program. */
static void sort_by_start(struct symbol_table *table)
{
	size_t count = table->entries.count;
	struct symbol_entry *entries = table->entries.items;
	uint64_t differing = 0;
	bool ordered = true;

	for (size_t i = 1; i < count; i++) {
		differing |= entries[i].start ^ entries[0].start;
		ordered &= entries[i].start >= entries[i - 1].start;
	}
	if (ordered)
		return;

	struct symbol_entry *spare = memory_zeroed(count, sizeof(*spare));

	for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
		struct symbol_entry *from = entries;

		if (!((differing >> shift) % RADIX))
			continue;
		sort_by_digit(from, spare, count, shift);
		entries = spare;
		spare = from;
	}
	free(spare);
	table->entries.items = entries;
	table->entries.capacity = count;
}

void symbol_table_sort(struct symbol_table *table)
{
	sort_by_start(table);

	struct symbol_entry *entries = table->entries.items;

	for (size_t i = 0; i < table->entries.count; i++) {
		uint32_t outer = (uint32_t)i;

		while (outer &&
		       symbol_entry_end(&entries[outer - 1]) <= symbol_entry_end(&entries[i]))
			outer = entries[outer - 1].outer;
		entries[i].outer = outer;
	}
	table->sorted = table->entries.count;
}

static bool is_inside(const struct symbol_entry *a, const struct symbol_entry *b)
{
	return a->start != b->start ? a->start > b->start : a->size < b->size;
}

static void consider(struct covering *covering, const struct symbol_entry *entry, uint64_t address)
{
	if (address < entry->start || address >= symbol_entry_end(entry) ||
	    covering->count == MAX_COVERING)
		return;

	size_t at = covering->count++;

	for (; at && is_inside(entry, covering->entries[at - 1]); at--)
		covering->entries[at] = covering->entries[at - 1];
	covering->entries[at] = entry;
}

size_t symbol_table_count_up_to(const struct symbol_table *table, uint64_t address)
{
	const struct symbol_entry *entries = table->entries.items;
	size_t after = 0;

	for (size_t end = table->sorted; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (entries[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}
	return after;
}

bool symbol_table_cover(struct symbol_table *table, uint64_t address, struct covering *covering)
{
	if (table->entries.count - table->sorted > MIN(table->sorted, MAX_UNSORTED))
		symbol_table_sort(table);

	const struct symbol_entry *entries = table->entries.items;
	size_t after = symbol_table_count_up_to(table, address);

	covering->count = 0;
	while (after && covering->count < MAX_COVERING) {
		const struct symbol_entry *entry = &entries[after - 1];

		consider(covering, entry, address);
		after = address < symbol_entry_end(entry) ? after - 1 : entry->outer;
	}
	for (size_t i = table->sorted; i < table->entries.count; i++)
		consider(covering, &entries[i], address);
	return covering->count > 0;
}

const struct symbol_entry *symbol_table_find(struct symbol_table *table, uint64_t address)
{
	struct covering covering;

	return symbol_table_cover(table, address, &covering) ? covering.entries[0] : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	VECTOR_FREE(&table->entries);
	table->sorted = 0;
}
