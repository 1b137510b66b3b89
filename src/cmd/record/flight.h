/* The flight recorder: holds the latest faults, and decides when to dump them. */
#pragma once

#include "base/output_series.h"
#include "format/recording/recording.h"
#include "query/filter.h"

struct flight_options {
	uint64_t keep_ns;
	struct filter *trigger; /* Or NULL. */
	struct source *source; /* The live one that feeds it. */
};

struct flight_progress {
	uint64_t bytes;
	uint64_t dumps;
	uint64_t failed_dumps;
	uint64_t unsaved_triggers; /* Faults that passed the trigger, and are in no dump. */
};

/* It holds at most the recording's `max_bytes`. Fails now if no dump could be created later. */
MUST_CHECK struct error *flight_create(struct trace *trace, struct output_series *series,
				       const struct flight_options *options,
				       const struct recording_options *recording,
				       struct flight_progress *progress, struct sink **sink);
