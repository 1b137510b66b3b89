/* Copies of the whole stack, for --call-graph dwarf. In a storm, it takes fewer. */
#pragma once

#include "live/session/session.h"

struct stack_sampler;

/* Add it before the fault events, so that it is on for all of theirs. The source destroys it. */
struct stack_sampler *stack_sampler_add(struct session *session, uint64_t register_mask,
					bool paired);
/* The stack that was taken with a fault event's sample, if any. Valid until the next call. */
struct callchain stack_sampler_join(struct stack_sampler *sampler, const struct event_spec *spec,
				    const struct perf_sample *fault);
