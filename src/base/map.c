#include "base/map.h"

#include "base/memory.h"

static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
	for (size_t i = (size_t)hash_word(key);; i++) {
		struct map_entry *entry = &map->slots[i & (map->capacity - 1)];

		if (!entry->value || entry->key == key)
			return entry;
	}
}

static void grow(struct map *map)
{
	struct map grown = { .capacity = map->capacity ? map->capacity * 2 : 8,
			     .count = map->count };

	grown.slots = memory_zeroed(grown.capacity, sizeof(*grown.slots));
	MAP_EACH(entry, map)
		*slot_for(&grown, entry->key) = *entry;
	free(map->slots);
	*map = grown;
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
	if (!value) {
		map_remove(map, key);
		return;
	}
	if (map->count >= map->capacity / 4 * 3)
		grow(map);

	struct map_entry *entry = slot_for(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ .key = key, .value = value };
}

void map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
	struct map_entry entry = { .value = 0 };

	entry.pointer = pointer;
	map_set(map, key, entry.value);
}

void map_remove(struct map *map, uint64_t key)
{
	const struct map_entry *found = map_find(map, key);

	if (!found)
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(found - map->slots);

	/* Pull back each later entry whose probe passed over the hole. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		size_t home = (size_t)hash_word(map->slots[i].key);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *after)
{
	for (size_t i = after ? (size_t)(after - map->slots) + 1 : 0; i < map->capacity; i++)
		if (map->slots[i].value)
			return &map->slots[i];
	return NULL;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

void *map_get_or_new(struct map *map, uint64_t key, size_t size)
{
	void *pointer = map_get_pointer(map, key);

	if (!pointer) {
		pointer = memory_zeroed(1, size);
		map_set_pointer(map, key, pointer);
	}
	return pointer;
}

void map_free_pointers(struct map *map, void (*release)(void *pointer))
{
	MAP_EACH(entry, map)
		release(entry->pointer);
	map_free(map);
}
