/*
 * Puts a file's records in time order. perf writes each CPU's ring in turn, as a sorted run. Past a
 * limit, runs wait in their file, or in a temporary one if that is compressed or a pipe.
 */
#pragma once

#include "assemble/merge.h"
#include "format/perf_data/stream.h"

/* Start with the first three members, `spill_fd` at -1, and zeros. */
struct perf_data_queue {
	const struct perf_data_header *header;
	/* `event` is NULL for a record that names none of the file's. */
	struct error *(*deliver)(void *context, const struct perf_data_event *event,
				 const struct perf_record *record);
	void *context;
	int spill_fd;
	uint64_t spill_size;
	size_t spilled_runs;
	struct merger merger;
	size_t held_bytes;
	uint64_t latest_ns; /* Of any record so far, */
	uint64_t round_latest_ns; /* and of any before the last round's end. */
	struct {
		struct buffer bytes;
		uint64_t first_ns;
		uint64_t last_ns;
		int fd;
		uint64_t offset;
	} growing;
};

MUST_CHECK struct error *perf_data_queue_add(struct perf_data_queue *queue,
					     const struct perf_data_item *item);
/* perf has been round all its rings, so nothing to come precedes the round before this. */
MUST_CHECK struct error *perf_data_queue_end_round(struct perf_data_queue *queue);
/* So many runs wait that the oldest must go, in order or not. */
bool perf_data_queue_is_full(const struct perf_data_queue *queue);
MUST_CHECK struct error *perf_data_queue_release_oldest(struct perf_data_queue *queue);
/* Delivers the rest, unless the trace is asked to stop. */
MUST_CHECK struct error *perf_data_queue_finish(struct perf_data_queue *queue);
void perf_data_queue_free(struct perf_data_queue *queue);
