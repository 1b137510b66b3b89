/* pgflt's own file, which docs/reference/recording-format.md specifies. */
#pragma once

#include "base/stream.h"
#include "format/input.h"

struct recording_options {
	int compression_level; /* zstd's; 0 for the default. */
};

/* How much of a recording has reached its stream. */
struct recording_progress {
	uint64_t bytes;
	uint64_t faults; /* By weight. */
};

/* Writes the header at once. The sink keeps `progress` up to date, which must outlive it. */
MUST_CHECK struct error *recording_sink_create(struct trace *trace, struct stream *output,
					       const struct recording_options *options,
					       struct recording_progress *progress,
					       struct sink **sink);
