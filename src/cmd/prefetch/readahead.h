/* Brings ranges of files into the page cache. */
#pragma once

#include "base/remarks.h"
#include "cmd/prefetch/list.h"

struct wanted_file {
	char *path;
	uint64_t size;
	range_list ranges;
};

/* Start with `remarks`, and zeros. */
struct prefetcher {
	struct remarks *remarks;
	VECTOR(struct wanted_file) files; /* Each once, however many entries name it. */
	struct map by_key; /* From file_key to 1 + an index into `files`. */
	struct map
		by_entry; /* From the hash of a recent entry to the same, or SIZE_MAX if skipped. */
	uint64_t skipped;
	struct remarks skips; /* Kept until it runs, since notes are off while a trace is read. */
};

/* A file that has changed is skipped, with a remark when it runs. */
void prefetcher_add(struct prefetcher *prefetcher, const struct prefetch_file *file);
/* Unless it `waits_for_all`, long ranges may still be arriving when it returns. */
void prefetcher_run(struct prefetcher *prefetcher, bool waits_for_all);
void prefetcher_free(struct prefetcher *prefetcher);
