#include "base/string_pool.h"

void strings_free(struct strings *strings)
{
	VECTOR_EACH(text, &strings->texts)
		free(*text);
	VECTOR_FREE(&strings->texts);
	VECTOR_FREE(&strings->passing);
	VECTOR_FREE(&strings->retired);
	map_free(&strings->by_hash);
}

/* Leaves `key` at the text's own, or at the one that is free for it. */
static string_id look_up(const struct strings *strings, const char *text, size_t size,
			 uint64_t *key)
{
	*key = hash_bytes(text, size);
	/* Different strings with one hash take the keys that follow it. */
	for (string_id id; (id = (string_id)map_get(&strings->by_hash, *key)); ++*key) {
		const char *known = strings->texts.items[id];

		if (strncmp(known, text, size) == 0 && !known[size])
			return id;
	}
	return 0;
}

string_id strings_find(const struct strings *strings, const char *text)
{
	uint64_t key;

	return look_up(strings, text, strlen(text), &key);
}

static string_id add(struct strings *strings, const char *text, size_t size, bool is_passing)
{
	text = size ? text : "";
	size = strnlen(text, size);

	uint64_t key;
	string_id known = look_up(strings, text, size, &key);

	if (known)
		return is_passing ? known : strings_pin(strings, known);

	string_id id = strings->retired.count ? strings->retired.items[--strings->retired.count]
					      : (string_id)MAX(strings->texts.count, 1);

	if (is_passing)
		*VECTOR_AT(&strings->passing, id) = true;
	*VECTOR_AT(&strings->texts, id) = memcpy(memory_zeroed(size + 1, 1), text, size);
	map_set(&strings->by_hash, key, id);
	return id;
}

string_id strings_add_bytes(struct strings *strings, const char *text, size_t size)
{
	return add(strings, text, size, false);
}

string_id strings_add(struct strings *strings, const char *text)
{
	return text ? strings_add_bytes(strings, text, strlen(text)) : 0;
}

string_id strings_add_passing_bytes(struct strings *strings, const char *text, size_t size)
{
	return add(strings, text, size, true);
}

string_id strings_add_passing(struct strings *strings, const char *text)
{
	return text ? add(strings, text, strlen(text), true) : 0;
}

void strings_retire(struct strings *strings, string_id id)
{
	char **texts = strings->texts.items;
	uint64_t key, new_key;

	look_up(strings, texts[id], strlen(texts[id]), &key);
	map_remove(&strings->by_hash, key);
	/* The gap would hide the strings that took the keys after it, so those are placed again. */
	for (string_id moved; (moved = (string_id)map_get(&strings->by_hash, ++key));) {
		map_remove(&strings->by_hash, key);
		look_up(strings, texts[moved], strlen(texts[moved]), &new_key);
		map_set(&strings->by_hash, new_key, moved);
	}
	side_tables_clear(strings->side_tables, id);
	free(texts[id]);
	texts[id] = NULL;
	strings->passing.items[id] = false;
	VECTOR_PUSH(&strings->retired, id);
}
