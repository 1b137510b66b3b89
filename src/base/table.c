#include "base/table.h"

#include "base/hash.h"

static uint32_t append(struct table *table)
{
	if (table->count % TABLE_BLOCK_RECORDS == 0)
		VECTOR_PUSH(&table->blocks, memory_zeroed(TABLE_BLOCK_RECORDS, table->record_size));
	return table->count++;
}

void table_init(struct table *table, size_t record_size, size_t key_size)
{
	*table = (struct table){ .record_size = record_size,
				 .key_size = key_size,
				 .index_size = 64 };
	table->index = memory_zeroed(table->index_size, sizeof(*table->index));
	append(table);
}

void table_free(struct table *table)
{
	VECTOR_EACH(block, &table->blocks)
		free(*block);
	VECTOR_FREE(&table->blocks);
	VECTOR_FREE(&table->retired);
	free(table->index);
	*table = (struct table){ 0 };
}

static uint32_t *slot_for(const struct table *table, const void *key)
{
	for (size_t i = (size_t)hash_bytes(key, table->key_size);; i++) {
		uint32_t *slot = &table->index[i & (table->index_size - 1)];

		if (!*slot || memcmp(table_at(table, *slot), key, table->key_size) == 0)
			return slot;
	}
}

static void grow_index(struct table *table)
{
	free(table->index);
	table->index_size *= 2;
	table->index = memory_zeroed(table->index_size, sizeof(*table->index));
	for (uint32_t id = 1; id < table->count; id++)
		*slot_for(table, table_at(table, id)) = id;
}

uint32_t table_find(const struct table *table, const void *key)
{
	return *slot_for(table, key);
}

uint32_t table_intern(struct table *table, const void *key)
{
	uint32_t *slot = slot_for(table, key);

	if (*slot)
		return *slot;

	uint32_t id =
		table->retired.count ? table->retired.items[--table->retired.count] : append(table);

	*slot = id;
	memcpy(table_at(table, id), key, table->key_size);
	if (table->count > table->index_size / 2)
		grow_index(table);
	return id;
}

void table_retire(struct table *table, uint32_t id)
{
	uint32_t *slot = slot_for(table, table_at(table, id));

	*slot = 0;
	/* The gap would hide the keys that probed past it, so those are placed again. */
	for (size_t i = (size_t)(slot - table->index);
	     table->index[i = (i + 1) & (table->index_size - 1)];) {
		uint32_t moved = table->index[i];

		table->index[i] = 0;
		*slot_for(table, table_at(table, moved)) = moved;
	}
	side_tables_clear(table->side_tables, id);
	memset(table_at(table, id), 0, table->record_size);
	VECTOR_PUSH(&table->retired, id);
}
