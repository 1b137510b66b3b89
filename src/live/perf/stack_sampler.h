/*
 * Copies of the stack, for --call-graph dwarf. They have events and rings of their own, so however
 * many are thinned out or dropped, no fault is.
 *
 * Since Linux 6.3, events on one counter share a sample: the later ones keep the first one's id,
 * and the size of whatever it held. So these events are pinned, which makes them the later ones,
 * their ids are never read, and a fault event may sample no registers but the same ones.
 */
#pragma once

#include "live/session/session.h"

struct stack_sampler;

/* Add it before the fault events, so that it is on for all of theirs. The source destroys it. */
struct stack_sampler *stack_sampler_add(struct session *session, uint64_t register_mask,
					bool paired);
/* The stack that was taken with a fault event's sample, if any. Valid until the next call. */
struct callchain stack_sampler_join(struct stack_sampler *sampler, const struct event_spec *spec,
				    const struct perf_sample *fault);
