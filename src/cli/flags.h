/* Tables of command-line flags, from which both parsing and --help are driven. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* A table ends with an entry of zeros. */
struct flag {
	int id;
	const char *names; /* "-p --pid" */
	const char *value; /* What its value is called, or NULL if it takes none. */
	const char *help;
};

struct flag_group {
	const char *title;
	const struct flag *flags;
	struct error *(*apply)(void *settings, int id, const char *value);
	void *settings;
};

/*
 * Applies the flags in `words`, where an earlier group's name hides a later one's, and leaves the
 * operands in `words`. Flags end at "--", or at the first operand unless `interleaved`. The
 * command's name must come just before `words`.
 */
MUST_CHECK struct error *flags_parse(const struct flag_group *groups, size_t count, char **words,
				     bool interleaved);
void flags_help(struct buffer *out, const struct flag_group *groups, size_t count);
/* The index of `word` in `choices`, which are joined by '|'. */
MUST_CHECK struct error *flags_choose(const char *word, const char *choices, int *index);
