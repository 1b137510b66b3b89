/* What the code shows of a stack: where it may end, and whether a frame is missing within it. */
#pragma once

#include "symbol/unwind/cache.h"

struct call_links {
	struct trace *trace;
	struct unwind_cache cache;
	struct map word_sizes; /* By object. */
	struct map callees; /* By site, plus 1. */
};

void call_links_init(struct call_links *links, struct trace *trace);
void call_links_free(struct call_links *links);

/* The function that was called from a return address, as the instruction names it; or NULL. */
const char *call_links_callee(struct call_links *links, site_id caller);
/* Whether that is the function at `inner`, so that no frame can be missing between the two. */
bool call_links_are_direct(struct call_links *links, site_id inner, site_id caller);
/* Whether a thread starts here. */
bool call_links_is_entry(struct call_links *links, site_id site);
/* False if the kernel's chain of frame pointers may have skipped a caller, up to `outermost`. */
bool call_links_are_sound(struct call_links *links, stack_id stack, const struct frame *outermost);
