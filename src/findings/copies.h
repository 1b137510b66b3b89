/* Watches the writes that copy a page: after a fork, and after a read of the zero page. */
#pragma once

#include "findings/detector.h"
#include "trace/page_set.h"

enum variety { AFTER_READ, IN_CHILD, IN_PARENT, READ_ZERO };

struct copies {
	struct detector detector;
	struct fault_sums site_sums; /* `marked` counts writes to the second word of 16 bytes. */
	struct page_set maybe_zero; /* Each fork begins a new set. */
	bool uncertain; /* Some pages may have been reused, not copied. */
};

static inline struct copies *copies_of(struct detector *detector)
{
	return CONTAINER_OF(detector, struct copies, detector);
}
