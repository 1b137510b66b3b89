/* Tables of command-line flags, from which both parsing and --help are driven. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* In place of an id, for a flag that only stores something in a member of SETTINGS. */
enum flag_store {
	STORE_TRUE = 1 << 16,
	STORE_TEXT = 2 << 16,
	STORE_MS = 3 << 16,
	STORE_SPAN = 4 << 16
};
#define STORES(how, type, member) \
	(int)_Generic(((SETTINGS *)0)->member, type : (how) | offsetof(SETTINGS, member))
#define SETS(member) STORES(STORE_TRUE, bool, member)
#define TEXT_IN(member) STORES(STORE_TEXT, const char *, member)
#define TIME_IN(member) STORES(STORE_MS, uint64_t, member) /* A bare number is milliseconds. */
#define SPAN_IN(member) STORES(STORE_SPAN, uint64_t, member) /* It is seconds, and not 0. */
#define IGNORED (-1)

/* A table ends with an entry of zeros. */
struct flag {
	int id; /* What its group's `apply` is called with, or one of the above. */
	const char *names; /* "-p --pid" */
	const char *value; /* What its value is called, or NULL if it takes none. */
	const char *help;
	/* Set where a flag's value is optional. Says whether `word` is one. */
	bool (*is_value)(const void *settings, const char *word);
};

/* Flags of perf's that pgflt lacks, or gives another meaning. A table ends with zeros. */
struct flag_advice {
	const char *names;
	const char *remedy; /* Added to any error about one of them. */
};

struct flag_group {
	const char *title;
	const struct flag *flags;
	struct error *(*apply)(void *settings, int id, const char *value);
	void *settings;
};

struct flag_parsing {
	bool interleaved; /* Flags may follow operands. */
	const char *(*long_name)(const char *word); /* flags_long_name, over every command. */
	const struct flag_advice *advice; /* May be NULL. */
};

/* The long option that `word` would be with one more dash, or NULL. It ends at a space too. */
const char *flags_long_name(const struct flag_group *groups, size_t count, const char *word);
/*
 * Applies the flags in `words`, where an earlier group's name hides a later one's, and leaves the
 * operands in `words`. Flags end at "--", or at the first operand unless `interleaved`. The
 * command's name must come just before `words`.
 */
MUST_CHECK struct error *flags_parse(const struct flag_group *groups, size_t count, char **words,
				     const struct flag_parsing *how);
/* Applies one flag, which must be in the groups. */
MUST_CHECK struct error *flags_apply(const struct flag_group *groups, size_t count,
				     const char *name, const char *value);
void flags_help(struct buffer *out, const struct flag_group *groups, size_t count);
/* The index of `word` in `choices`, which are joined by '|'. */
MUST_CHECK struct error *flags_choose(const char *word, const char *choices, int *index);
