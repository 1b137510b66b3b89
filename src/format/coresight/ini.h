/* The .ini files of a snapshot, which people edit. Names are matched whatever their case. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/string_pool.h"

#include <stdbool.h>

struct ini_entry {
	const char *section;
	const char *key; /* Without what follows a bracket: "TRCIDR0" for "TRCIDR0(0x078)". */
	const char *value;
	unsigned line;
	unsigned block; /* Numbers the sections, of which several may share a name. */
	unsigned conflict; /* In the first of a key: the line that gives it another value, or 0. */
};

struct ini {
	char *path;
	struct buffer text;
	VECTOR(struct ini_entry) entries;
	struct strings names; /* Of sections and keys. */
	struct map by_name; /* From the ids of both to 1 + an index into `entries`. */
};

#define AUTO_INI CLEANUP(ini_free) struct ini

/* Opens a file that a snapshot names, which must lie within its folder. `fd` is -1 if absent. */
MUST_CHECK struct error *snapshot_open_file(int folder, const char *folder_path, const char *name,
					    int *fd);
MUST_CHECK struct error *ini_read(int folder, const char *folder_path, const char *name,
				  struct ini *ini);
/* Makes an ini of the one section that begins at entry `first`. It borrows the text. */
void ini_take_section(const struct ini *ini, size_t first, struct ini *section);
void ini_free(struct ini *ini);

bool ini_same(const char *a, const char *b);
/* As strings_add and strings_find, whatever the case. */
string_id ini_add_name(struct strings *names, const char *name);
string_id ini_find_name(const struct strings *names, const char *name);
/* NULL if absent. Fails if it is given twice with different values. */
MUST_CHECK struct error *ini_find(const struct ini *ini, const char *section, const char *key,
				  const struct ini_entry **entry);
MUST_CHECK struct error *ini_require(const struct ini *ini, const char *section, const char *key,
				     const struct ini_entry **entry);
MUST_CHECK struct error *ini_number(const struct ini *ini, const struct ini_entry *entry,
				    uint64_t highest, uint64_t *number);
/* Takes the next item of a list that commas join, without its spaces. NULL at the end. */
char *ini_next_item(char **list);
