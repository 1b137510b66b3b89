/*
 * Gives faults and notices to a sink in the order in which they began, and faults in batches.
 * Something that has begun reserves its place. So that one long wait can't hold up the rest, a
 * place lapses after a while, and what it was for then goes last.
 */
#pragma once

#include "trace/sink.h"

struct sequencer;

typedef uint64_t ticket;

/* For something that reserved no place. */
#define NO_TICKET ((ticket)0)

struct sequencer *sequencer_create(struct sink *next);
void sequencer_destroy(struct sequencer *sequencer);

ticket sequencer_reserve(struct sequencer *sequencer, uint64_t time_ns);
void sequencer_fault(struct sequencer *sequencer, ticket place, const struct fault *fault);
void sequencer_notice(struct sequencer *sequencer, ticket place, const struct notice *notice);
void sequencer_cancel(struct sequencer *sequencer, ticket place);

/* Moves on what is ready at `now_ns`. Call it after every event. */
MUST_CHECK struct error *sequencer_release(struct sequencer *sequencer, uint64_t now_ns);
/* The same, and hands over a batch that isn't full. */
MUST_CHECK struct error *sequencer_flush(struct sequencer *sequencer, uint64_t now_ns);
