/* How allocators and language runtimes show themselves in a trace. */
#pragma once

#include "trace/trace.h"

enum allocator {
	ALLOCATOR_NONE,
	ALLOCATOR_GLIBC,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_TCMALLOC,
	ALLOCATOR_MIMALLOC,
	ALLOCATORS,
};

enum { MAX_ALLOCATOR_SETTINGS = 3 };

struct allocator_facts {
	const char *name;
	const char *library; /* How its file's name begins, where it replaces libc's malloc. */
	const char *functions[6]; /* How its own functions' names begin, where it is linked in. */
	const char *keeps_pages[MAX_ALLOCATOR_SETTINGS]
			       [2]; /* Variables that stop it giving pages back. */
};

extern const struct allocator_facts allocators[ALLOCATORS];

/* The allocator whose own code this is, going by its library or its function's name. */
enum allocator allocator_of_library(const char *name);
enum allocator allocator_of_code(struct trace *trace, site_id site);
bool is_cpython_code(struct trace *trace, site_id site);
/* Who gave pages up, by a releaser's stack. */
struct release_origin {
	bool is_known;
	bool is_trim; /* The program called malloc_trim. */
	enum allocator allocator; /* None where the program asked for it. */
	site_id inner; /* The code that made the call, */
	site_id outer; /* and the first beyond the allocator, or 0. */
};

struct release_origin release_origin_of(struct trace *trace, uint32_t release);
/* Whether glibc's malloc could be writing a chunk's header here, or an mmapped chunk's. */
static inline bool malloc_header_address(uint64_t address)
{
	/* The size is the word before the memory, which is aligned to two words or more. */
	return address % 16 == 8 || (address <= UINT32_MAX && address % 8 == 4);
}

static inline bool malloc_mapped_header_address(const struct trace *trace, uint64_t address)
{
	return (address & (trace_page_size(trace) - 1)) < 16;
}

/* A thread's arena starts at a multiple of this, on 32-bit and on 64-bit systems. */
static inline bool malloc_arena_mapping(const struct mapping *mapping)
{
	return mapping->type == REGION_ANON && mapping->start % MIB == 0;
}
