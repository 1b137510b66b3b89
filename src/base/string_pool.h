/* Interned strings: equal text has an equal id, and the text never moves. Id 0 is "unknown". */
#pragma once

#include "base/map.h"
#include "base/side_table.h"

#include <stdbool.h>

typedef uint32_t string_id;

struct strings {
	VECTOR(char *) texts;
	struct map by_hash;
	VECTOR(bool) passing; /* By id: it may be retired. */
	VECTOR(string_id) retired;
	struct side_table *side_tables;
};

void strings_free(struct strings *strings);
/* Stops at a zero byte within `size`. */
string_id strings_add_bytes(struct strings *strings, const char *text, size_t size);
/* NULL gives 0. */
string_id strings_add(struct strings *strings, const char *text);
/* These two add a string that may be retired, unless one of the two above gives it too. */
string_id strings_add_passing_bytes(struct strings *strings, const char *text, size_t size);
string_id strings_add_passing(struct strings *strings, const char *text);
/* Forgets a passing string, here and in every side table. Its id will be used again. */
void strings_retire(struct strings *strings, string_id id);
/* 0 if it hasn't been added. */
string_id strings_find(const struct strings *strings, const char *text);

/* NULL for id 0. */
static inline const char *strings_get(const struct strings *strings, string_id id)
{
	return id ? strings->texts.items[id] : NULL;
}

static inline bool strings_is_passing(const struct strings *strings, string_id id)
{
	return id < strings->passing.count && strings->passing.items[id];
}

/* Makes a string stay for good. */
static inline string_id strings_pin(struct strings *strings, string_id id)
{
	if (id < strings->passing.count)
		strings->passing.items[id] = false;
	return id;
}
