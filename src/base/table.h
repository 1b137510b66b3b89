/*
 * Records of one size under dense ids, found again by their leading `key_size` bytes, which must
 * hold no padding. Id 0 is a record of zeros that no key finds. Records never move.
 */
#pragma once

#include "base/side_table.h"

#include <stdbool.h>
#include <stdint.h>

enum { TABLE_BLOCK_RECORDS = 256 };

struct table {
	size_t record_size;
	size_t key_size;
	uint32_t count; /* Ids run from 0 to count - 1. */
	VECTOR(char *) blocks;
	uint32_t *index;
	size_t index_size;
	VECTOR(uint32_t) retired;
	struct side_table *side_tables;
};

void table_init(struct table *table, size_t record_size, size_t key_size);
void table_free(struct table *table);
/* The id of the record with this key. A new one may reuse a retired id, and is zeroed. */
uint32_t table_intern(struct table *table, const void *key);
/* 0 when absent. */
uint32_t table_find(const struct table *table, const void *key);
/* Forgets a record that nothing refers to any more, here and in every side table. */
void table_retire(struct table *table, uint32_t id);

static inline void *table_at(const struct table *table, uint32_t id)
{
	return table->blocks.items[id / TABLE_BLOCK_RECORDS] +
	       id % TABLE_BLOCK_RECORDS * table->record_size;
}

/* False for a retired id. */
static inline bool table_holds(const struct table *table, uint32_t id)
{
	return table_find(table, table_at(table, id)) == id;
}
