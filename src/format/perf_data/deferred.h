/*
 * With --call-graph fp,defer, a sample's chain ends in a cookie, and its user part is written under
 * that cookie when the thread leaves the kernel. This joins the two. Records keep their order, so
 * all that follow a sample wait with it: past a limit, in a temporary file.
 */
#pragma once

#include "base/buffer.h"
#include "format/perf_data/events.h"

/* Start with the first member, `spill_fd` at -1, and zeros. */
struct perf_data_deferred {
	struct perf_data_events *events;
	int spill_fd;
	uint64_t spill_read; /* The file holds batches from here, */
	uint64_t spill_written; /* up to here. They come between these two: */
	struct buffer oldest;
	struct buffer newest;
	size_t delivered_bytes; /* Of `oldest`. */
	size_t newest_chain_bytes; /* Of those that came while `newest` grew. */
	struct map chains; /* By number, from 1. */
	struct map latest; /* By tid, to one of those. */
	uint64_t last_number;
	uint64_t number_before_newest;
	struct buffer joined;
};

/* Takes records in time order. `context` is the struct perf_data_deferred. */
MUST_CHECK struct error *perf_data_deferred_push(void *context, const struct perf_data_event *event,
						 const struct perf_record *record);
/* Delivers the rest. Samples whose user part never came still end in their cookie. */
MUST_CHECK struct error *perf_data_deferred_finish(struct perf_data_deferred *deferred);
void perf_data_deferred_free(struct perf_data_deferred *deferred);
