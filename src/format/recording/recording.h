/* pgflt's own file, which docs/reference/recording-format.md specifies. */
#pragma once

#include "base/stream.h"
#include "format/input.h"

struct recording_options {
	int compression_level; /* zstd's; 0 for the default. */
	uint64_t max_bytes; /* The run stops when a file has this many; 0 for no limit. */
	bool is_in_pieces;
	uint64_t piece_bytes; /* The size at which the caller will end a piece, or 0. */
};

/* How much of a recording has reached its stream. */
struct recording_progress {
	uint64_t bytes;
	uint64_t file_bytes; /* Of the piece in hand. */
	uint64_t faults; /* By weight. */
};

/* Writes the header at once. The sink keeps `progress` up to date, which must outlive it. */
MUST_CHECK struct error *recording_sink_create(struct trace *trace, struct stream *output,
					       const struct recording_options *options,
					       struct recording_progress *progress,
					       struct sink **sink);
/* Between batches, these two move that sink on to a file that stands alone. */
MUST_CHECK struct error *recording_end_piece(struct sink *sink, uint64_t now_ns);
MUST_CHECK struct error *recording_begin_piece(struct sink *sink, struct stream *output);

/* Opens pieces, given in any order, as one input. The paths must outlive it. */
MUST_CHECK struct error *recording_open_pieces(const char *const *paths, size_t count,
					       struct input **input);
