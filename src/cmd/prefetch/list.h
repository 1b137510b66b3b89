/* The ranges of files to read before a program starts, and their text form. */
#pragma once

#include "base/remarks.h"
#include "format/input.h"
#include "symbol/elf/build_id.h"
#include "trace/trace.h"

struct byte_range {
	uint64_t start;
	uint64_t end;
};

struct prefetch_file {
	char *path;
	/* What it must still be. */
	uint64_t size; /* Or UNMEASURED. */
	struct build_id build_id;
	uint64_t modified_ns; /* Or 0. Counts only where there is no build id. */
	struct file_identity identity; /* Counts only where nothing else is known. */
	VECTOR(struct byte_range) ranges;
};

struct prefetch_list {
	VECTOR(struct prefetch_file) files; /* In the order in which to read them. */
};

/* Sorts a file's ranges, cuts them to its size, and joins those at most `gap` bytes apart. */
void prefetch_file_merge(struct prefetch_file *file, uint64_t gap);
uint64_t prefetch_list_bytes(const struct prefetch_list *list);
/* `origin` is what was traced, or NULL. */
void prefetch_list_print(const struct prefetch_list *list, const char *origin, struct buffer *out);
/* Relative paths start from the input's folder. Free the list whatever this returns. */
MUST_CHECK struct error *prefetch_list_read(struct input *input, struct prefetch_list *list);
void prefetch_list_free(struct prefetch_list *list);

/* A sink that fills `list`, when it is finished, with what the faults needed of each file. */
struct sink *prefetch_plan_create(struct trace *trace, struct prefetch_list *list);

/* Reads just these ranges into the page cache. A changed file is skipped, with a remark. */
void prefetcher_run(struct prefetch_list *list, struct remarks *remarks);
