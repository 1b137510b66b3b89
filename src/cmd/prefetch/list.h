/* The ranges of files to read before a program starts, and their text form. */
#pragma once

#include "format/input.h"
#include "symbol/elf/build_id.h"

struct byte_range {
	uint64_t start;
	uint64_t end;
};

typedef VECTOR(struct byte_range) range_list;

/* Adds to a list that is kept small by merging, so ranges_merge must follow. */
void ranges_add(range_list *ranges, struct byte_range range);
/* Sorts them, cuts them at `size`, and joins those at most `gap` bytes apart. */
void ranges_merge(range_list *ranges, uint64_t size, uint64_t gap);
uint64_t ranges_bytes(const range_list *ranges);

struct prefetch_file {
	char *path;
	/* What it must still be. */
	uint64_t size; /* Or UNMEASURED. */
	struct build_id build_id;
	uint64_t modified_ns; /* Or 0. Counts only where there is no build id. */
	struct file_identity identity; /* Counts only where nothing else is known. */
	range_list ranges;
};

void prefetch_file_free(struct prefetch_file *file);

/* Takes a list's entries in the order in which to read them, so that no list is ever held whole. */
struct prefetch_sink {
	struct error *(*take)(void *context, const struct prefetch_file *file);
	void *context;
};

/* `program` is what was traced, or NULL. */
void prefetch_list_print_heading(const char *program, struct buffer *out);
void prefetch_file_print(const struct prefetch_file *file, struct buffer *out);
/* Relative paths start from `folder`. An entry with no range is left out. */
MUST_CHECK struct error *prefetch_list_read(struct input *input, const char *folder,
					    struct prefetch_sink sink);
