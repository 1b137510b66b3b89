/* For one address space, the latest call that gave up each of its pages. */
#pragma once

#include "trace/trace.h"

struct released_range {
	uint64_t start;
	uint64_t end;
	uint32_t release;
	bool is_old; /* See old_pages.c. */
};

struct releases {
	VECTOR(struct released_range) ranges; /* In order, and apart. */
	struct released_range recent;
};

void releases_add(struct releases *releases, uint64_t start, uint64_t end, uint32_t release);
void releases_free(struct releases *releases);
/* The index of the first range that ends after `address`. */
size_t releases_first_after(const struct releases *releases, uint64_t address);
uint32_t releases_search(struct releases *releases, uint64_t address);

/* 0 if none is known. */
static inline uint32_t releases_find(struct releases *releases, uint64_t address)
{
	return releases->recent.start <= address && address < releases->recent.end
		       ? releases->recent.release
		       : releases_search(releases, address);
}

/* A releaser's stack from the code that called libc's wrappers; 0 where that isn't known. */
stack_id releaser_callers(struct trace *trace, uint32_t release);
/* The same for the stack of any system call. Its `name` may be NULL. */
stack_id callers_of_wrapper(struct trace *trace, stack_id whole, const char *name);
/* The innermost of those: its function, else its object, else 0. */
string_id name_of_caller(struct trace *trace, stack_id callers);
