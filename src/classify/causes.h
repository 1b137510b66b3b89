/* Concludes what took most of a slow fault's time. */
#pragma once

#include "trace/kernel_waits.h"

/* Whether all its sleep is known to have been for a lock, or for free memory. */
bool slept_for_other_than_page(struct trace *trace, wait_causes *known, const struct fault *fault);
/* Its kind is used if it has been concluded. */
enum cause cause_of_slow(struct trace *trace, wait_causes *known, const struct fault *fault);

static inline enum cause cause_of(struct trace *trace, wait_causes *known,
				  const struct fault *fault)
{
	uint64_t held_ns = fault_held_ns(fault);

	return held_ns >= SLOW_FAULT_NS && held_ns != UNMEASURED && trace->info.flags & TRACE_CAUSES
		       ? cause_of_slow(trace, known, fault)
		       : CAUSE_NONE;
}
