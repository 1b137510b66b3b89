#include "base/string_pool.h"

void strings_free(struct strings *strings)
{
	VECTOR_EACH(text, &strings->texts)
		free(*text);
	VECTOR_FREE(&strings->texts);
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

string_id strings_add_bytes(struct strings *strings, const char *text, size_t size)
{
	text = size ? text : "";
	size = strnlen(text, size);

	uint64_t key;
	string_id known = look_up(strings, text, size, &key);

	if (known)
		return known;

	string_id id = (string_id)MAX(strings->texts.count, 1);

	*VECTOR_AT(&strings->texts, id) = memcpy(memory_zeroed(size + 1, 1), text, size);
	map_set(&strings->by_hash, key, id);
	return id;
}

string_id strings_add(struct strings *strings, const char *text)
{
	return text ? strings_add_bytes(strings, text, strlen(text)) : 0;
}
