/*
 * Delivers faults and notices in the order in which they began, and faults in batches. An open
 * fault reserves a slot, which expires so that one long wait can't hold up the rest.
 */
#pragma once

#include "trace/forgetting.h"
#include "trace/sink.h"

struct reorder_buffer;

typedef uint64_t reorder_slot;

/* For something that reserved no place. */
#define NO_SLOT ((reorder_slot)0)

struct reorder_buffer *reorder_create(struct sink *next);
void reorder_destroy(struct reorder_buffer *reorder);

reorder_slot reorder_reserve(struct reorder_buffer *reorder, uint64_t time_ns);
void reorder_fault(struct reorder_buffer *reorder, reorder_slot place, const struct fault *fault);
void reorder_notice(struct reorder_buffer *reorder, reorder_slot place,
		    const struct notice *notice);
void reorder_cancel(struct reorder_buffer *reorder, reorder_slot place);
/* For a holder. */
void reorder_keep(const struct reorder_buffer *reorder, struct trace *trace);

/* Moves on what is ready at `now_ns`. Call it after every event. */
MUST_CHECK struct error *reorder_release(struct reorder_buffer *reorder, uint64_t now_ns);
/* The same, and hands over a batch that isn't full. */
MUST_CHECK struct error *reorder_flush(struct reorder_buffer *reorder, uint64_t now_ns);
