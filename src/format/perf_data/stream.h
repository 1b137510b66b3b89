/* The records of one file, in the file's order, with compressed ones unpacked. */
#pragma once

#include "base/buffer.h"
#include "format/perf_data/header.h"

#include <zstd.h>

struct stream_window {
	struct buffer buffer;
	size_t taken;
};

/* Start with the members down to `progress`, and zeros. */
struct perf_data_stream {
	const char *path;
	int fd; /* Not owned. */
	bool is_seekable;
	bool is_pipe_form;
	bool swapped;
	uint64_t offset; /* Of the next byte to read. */
	uint64_t end;
	uint64_t *progress; /* Grows by what is read. */

	bool is_untidy; /* It ended within a record, or at something that is none. */
	uint64_t good_until; /* The offset after the last whole record. */
	uint64_t payload_left;
	struct stream_window plain;
	struct stream_window unpacked;
	ZSTD_DCtx *unpacker;
	ZSTD_inBuffer packed;
	uint64_t unpacked_bytes;
	bool may_unpack_more;
	bool is_within_block; /* perf can exit with half of its last block unwritten. */
};

/* Valid until the stream is next used. */
struct perf_data_item {
	struct perf_record record;
	const uint8_t *bytes; /* The whole record, or NULL at the end of the stream. */
	size_t size;
	int fd; /* Where it can be read again, or -1. */
	uint64_t offset;
};

MUST_CHECK struct error *perf_data_stream_next(struct perf_data_stream *stream,
					       struct perf_data_item *item);
/* Appends up to `limit` of the `payload_left` bytes of tracing data that follow a record. */
MUST_CHECK struct error *perf_data_stream_payload(struct perf_data_stream *stream, size_t limit,
						  struct buffer *payload);
void perf_data_stream_free(struct perf_data_stream *stream);
