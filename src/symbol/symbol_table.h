/* Named ranges of addresses, searched after one sort. All zeros is empty. */
#pragma once

#include "base/buffer.h"
#include "base/string_pool.h"

#include <stdbool.h>

struct symbol {
	uint64_t start;
	uint64_t size;
	string_id name; /* 0 where there is no symbol. */
};

struct symbol_entry {
	uint64_t start;
	uint64_t size;
	uint32_t name_offset;
	uint32_t rank;
};

struct symbol_table {
	VECTOR(struct symbol_entry) entries;
	struct buffer names;
	bool sorted;
};

/* Of several symbols at one address, that with the highest rank is found. */
void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name,
		      uint32_t rank);
/* The symbol that covers `address`, never merely the nearest. */
struct symbol symbol_table_find(struct symbol_table *table, uint64_t address,
				struct strings *strings);
void symbol_table_free(struct symbol_table *table);
