/* Reads the drained chunks in time order, and accounts for what the rings lost. */
#pragma once

#include "assemble/merge.h"
#include "live/session/event_set.h"

/* The last record accepted from one ring. */
struct last_record {
	const struct event_spec *spec;
	uint64_t id;
	uint64_t time_ns;
	uint64_t content;
};

struct cpu_state {
	struct last_record last[RING_KINDS];
	struct chunk_run *newest_faults; /* Or NULL, once that chunk is read. */
	uint64_t lost_faults; /* Accounted for so far. */
	uint64_t full_since_ns; /* If no record has come since, which would have told of a loss. */
};

struct ring_reader {
	struct event_set *events;
	struct merger merger;
	struct error *(*deliver)(void *context, const struct event *event);
	void *context;
	struct cpu_state *cpus;
	uint64_t received_faults;
	bool overflowed;
	bool mixed_up; /* Records came with another tracer's id. */
};

void ring_reader_init(struct ring_reader *reader, struct event_set *events,
		      struct error *(*deliver)(void *context, const struct event *event),
		      void *context);
void ring_reader_free(struct ring_reader *reader);

/* Moves the queued chunks into the merger, and gives the time up to which it may release. */
uint64_t ring_reader_collect(struct ring_reader *reader);
/* Once all is released: delivers the losses that no record came after. */
MUST_CHECK struct error *ring_reader_finish(struct ring_reader *reader, uint64_t end_ns);
/* The faults that were lost beyond those that a delivered loss told of. */
uint64_t ring_reader_missing(struct ring_reader *reader);
