/* Ranges of addresses, which may nest or coincide. Adding and searching may alternate. */
#pragma once

#include "base/string_pool.h"

#include <stdbool.h>

struct symbol {
	uint64_t start;
	uint64_t size;
	string_id name; /* 0 where there is no symbol. */
};

#define MAX_SYMBOL_SIZE ((UINT64_C(1) << 56) - 1)

struct symbol_entry {
	uint64_t start;
	uint64_t size : 56;
	uint64_t rank : 8; /* This and `name` mean what the table's owner likes. */
	uint32_t name;
	uint32_t outer; /* 1 + the index of the nearest earlier entry that ends later, or 0. */
};

struct symbol_table {
	VECTOR(struct symbol_entry) entries;
	size_t sorted; /* Entries from here on were added since the last sort. */
};

enum { MAX_COVERING = 32 };

/* The entries that cover one address, innermost first. Valid until the table is next used. */
struct covering {
	const struct symbol_entry *entries[MAX_COVERING];
	size_t count;
};

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, uint32_t name,
		      uint8_t rank);
/* Orders by start. Entries that start together stay in the order in which they were added. */
void symbol_table_sort(struct symbol_table *table);
/* How many of the sorted entries start at or before `address`. */
size_t symbol_table_count_up_to(const struct symbol_table *table, uint64_t address);
/* Only what covers `address`, never merely the nearest. False if nothing does. */
bool symbol_table_cover(struct symbol_table *table, uint64_t address, struct covering *covering);
/* The innermost such entry, or NULL. */
const struct symbol_entry *symbol_table_find(struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

static inline uint64_t symbol_entry_end(const struct symbol_entry *entry)
{
	return entry->start + (uint64_t)entry->size;
}
