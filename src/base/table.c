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

	uint32_t id = append(table);

	*slot = id;
	memcpy(table_at(table, id), key, table->key_size);
	if (table->count > table->index_size / 2)
		grow_index(table);
	return id;
}
