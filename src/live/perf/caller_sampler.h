/* The top of the stack for callers, where the faults' own rings have no room for it in a storm. */
#pragma once

#include "live/session/session.h"

struct caller_sampler;

/* Add it before the fault events, so that it is on for all of theirs. The session destroys it. */
struct caller_sampler *caller_sampler_add(struct session *session, uint64_t register_mask);
/* The copy that was taken with a fault's entry, unless it was dropped. Valid until the next call.
 */
struct callchain caller_sampler_join(struct caller_sampler *sampler,
				     const struct perf_sample *entry);
