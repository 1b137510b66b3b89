#include "base/string_pool.h"

void strings_free(struct strings *strings)
{
	VECTOR_EACH(text, &strings->texts)
		free(*text);
	VECTOR_FREE(&strings->texts);
	map_free(&strings->by_hash);
}

string_id strings_add_bytes(struct strings *strings, const char *text, size_t size)
{
	text = size ? text : "";
	size = strnlen(text, size);

	uint64_t key = hash_bytes(text, size);

	/* Different strings with one hash take the keys that follow it. */
	for (string_id id; (id = (string_id)map_get(&strings->by_hash, key)); key++) {
		const char *known = strings->texts.items[id];

		if (strncmp(known, text, size) == 0 && !known[size])
			return id;
	}

	string_id id = (string_id)MAX(strings->texts.count, 1);

	*VECTOR_AT(&strings->texts, id) = memcpy(memory_zeroed(size + 1, 1), text, size);
	map_set(&strings->by_hash, key, id);
	return id;
}

string_id strings_add(struct strings *strings, const char *text)
{
	return text ? strings_add_bytes(strings, text, strlen(text)) : 0;
}
