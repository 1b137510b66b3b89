/* Which pages of which files were touched, and how long was waited for them. */
#pragma once

#include "query/fields.h"
#include "trace/trace.h"

struct waiting {
	uint64_t faults; /* Those that waited for a file to be read. */
	uint64_t major;
	uint64_t ns;
};

struct touch {
	uint64_t offset; /* In the file, of the first byte on this page that was faulted on. */
	uint64_t address;
	struct waiting waiting;
	uint32_t order; /* Among the file's pages, by the time of the first fault. */
	bool is_huge; /* That fault mapped a huge page. */
};

struct used_file {
	object_id object;
	uint64_t first_ns;
	VECTOR(struct touch) touches; /* One a page; by offset once file_use_settle has run. */
	struct map by_page;
	bool is_object; /* A program or a library. */
};

/* Set `trace`, and leave the rest at zero. */
struct file_use {
	struct trace *trace;
	VECTOR(struct used_file) files; /* In the order in which they were first needed. */
	SIDE_TABLE(size_t) by_object; /* 1 + an index into `files`. */
	struct map by_path;
	SIDE_TABLE(struct waiting) by_site;
};

void file_use_add(struct file_use *use, const struct fault *faults, size_t count);
/* No more may be added after this. */
void file_use_settle(struct file_use *use);
void file_use_free(struct file_use *use);
/* NULL if the input doesn't have it. */
const struct file_state *file_use_state(const struct file_use *use, const struct used_file *file);

static inline void waiting_add(struct waiting *sum, struct waiting more)
{
	sum->faults += more.faults;
	sum->major += more.major;
	sum->ns += more.ns;
}

/* What file_use_add looks at. */
#define FILE_USE_FIELDS (FIELD_BIT(KIND) | FIELD_BIT(FILE) | FIELD_BIT(FILE_OFFSET))
