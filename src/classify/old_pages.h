/*
 * Bounds the page history of a process that maps ever new addresses or files, by forgetting the
 * pages of what it unmapped long ago. A fault there may be a refault, so it isn't called a first.
 */
#pragma once

#include "base/range.h"
#include "classify/releases.h"
#include "trace/page_set.h"

/* The sets of a page history. Pages by their place in a file are in sets of IN_FILE and above. */
enum { FAULTED, FAULTED_IN_FILES, SWAPPED_WINDOWS };
#define IN_FILE (UINT32_C(1) << 31)

/* For one address space. Start with zeros. */
struct old_pages {
	size_t next_look; /* At this many runs and ranges. */
	struct range forgotten; /* It spans the addresses. */
	bool forgot_files;
};

/* Call it as the history grows. It does nothing unless the trace may forget. */
void old_pages_trim(struct old_pages *old, const struct trace *trace, const struct task *task,
		    struct page_set *pages, struct releases *releases);

static inline bool old_pages_may_hide(const struct old_pages *old, uint64_t address, bool has_file)
{
	return range_holds(old->forgotten, address) || (has_file && old->forgot_files);
}

/* A file's id may be retired and used again while its pages are remembered. */
static inline uint32_t set_of_file(const struct object *file)
{
	return IN_FILE | (uint32_t)object_fingerprint(file);
}
