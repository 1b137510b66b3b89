/* Turns what was sampled of a stack into addresses that can be trusted, in one address space. */
#pragma once

#include "assemble/address_space.h"
#include "trace/event.h"
#include "trace/trace.h"

struct unwinder;

struct unwinder *unwinder_create(struct trace *trace);
void unwinder_destroy(struct unwinder *unwinder);
/*
 * Unwinds the chain's `sample`. A live chain that has none is cut where it leaves the code; a saved
 * one is kept as it is. The result is valid until the next call.
 */
const struct callchain *unwinder_run(struct unwinder *unwinder, struct address_space *space,
				     const struct callchain *sampled);
