/* Interned strings: equal text has an equal id, and the text never moves. Id 0 is "unknown". */
#pragma once

#include "base/map.h"
#include "base/side_table.h"

typedef uint32_t string_id;

struct strings {
	VECTOR(char *) texts;
	struct map by_hash;
	struct side_table *side_tables;
};

void strings_free(struct strings *strings);
/* Stops at a zero byte within `size`. */
string_id strings_add_bytes(struct strings *strings, const char *text, size_t size);
/* NULL gives 0. */
string_id strings_add(struct strings *strings, const char *text);
/* 0 if it hasn't been added. */
string_id strings_find(const struct strings *strings, const char *text);

/* NULL for id 0. */
static inline const char *strings_get(const struct strings *strings, string_id id)
{
	return id ? strings->texts.items[id] : NULL;
}
