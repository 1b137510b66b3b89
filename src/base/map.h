/* A hash table from any 64-bit key to a value that is not zero. */
#pragma once

#include "base/hash.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value; /* 0 marks a free slot. */
		void *pointer;
	};
};

struct map {
	struct map_entry *slots;
	size_t capacity; /* A power of two, or 0. */
	size_t count;
};

static inline const struct map_entry *map_find(const struct map *map, uint64_t key)
{
	if (!map->slots)
		return NULL;
	for (size_t i = (size_t)hash_word(key);; i++) {
		const struct map_entry *entry = &map->slots[i & (map->capacity - 1)];

		if (!entry->value)
			return NULL;
		if (entry->key == key)
			return entry;
	}
}

/* 0 when absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->pointer : NULL;
}

/* A value of 0 removes the key. */
void map_set(struct map *map, uint64_t key, uint64_t value);
void map_set_pointer(struct map *map, uint64_t key, void *pointer);
/* The pointer at `key`, which is first set to `size` zeroed bytes if it is absent. */
void *map_get_or_new(struct map *map, uint64_t key, size_t size);
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
/* The same, for a map that owns what it points to. */
void map_free_pointers(struct map *map, void (*release)(void *pointer));

/* The map must not change during the loop. */
#define MAP_EACH(entry, map)                                            \
	for (struct map_entry * (entry) = map_next(map, NULL); (entry); \
	     (entry) = map_next(map, entry))
struct map_entry *map_next(const struct map *map, const struct map_entry *after);
