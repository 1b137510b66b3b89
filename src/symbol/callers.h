/* The innermost frame of a stack that is the user's own. code_roles.h says which aren't. */
#pragma once

#include "symbol/code_roles.h"
#include "symbol/names.h"

/* How many frames in a row may be a linked-in allocator's, though their names don't tell. */
enum { MAX_UNTOLD_FRAMES = 8 };

/* All zero where that frame wasn't reached. A stripped program gives only `site`. */
struct caller {
	site_id site;
	string_id function;
	string_id place; /* "file.c:12" */
	string_id path; /* Of that file, or 0. */
};

bool object_may_hold_callers(const struct trace *trace, object_id object);
/* Whether the site is the user's by its symbol alone, which is far cheaper than its lines. */
bool function_is_own(struct trace *trace, site_id site);
/* Of an allocator that is linked into an object of the user's. */
enum allocator_part linked_allocator_part(struct trace *trace, site_id site);
/* As far as its name tells. */
bool function_is_passed_over(struct trace *trace, object_id object, const char *function);
/* Which of names_source's lines is the user's innermost. False if the site has none of theirs. */
bool site_own_line(struct trace *trace, site_id site, size_t *index);

static inline bool site_is_own(struct trace *trace, site_id site)
{
	return site_own_line(trace, site, &(size_t){ 0 });
}

/* The part of the stack from that frame outwards, or 0. */
stack_id stack_from_caller(struct trace *trace, stack_id stack);
struct caller site_caller(struct trace *trace, site_id site);
struct caller stack_caller(struct trace *trace, stack_id stack);
struct caller fault_caller(struct trace *trace, const struct fault *fault);
