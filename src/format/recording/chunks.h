/* A recording's outer layer: the file header, and compressed chunks that each check themselves. */
#pragma once

#include "base/reader.h"
#include "base/units.h"
#include "format/input.h"

#include <zstd.h>

#define MAX_CHUNK_BYTES (16 * MIB)

enum { RECORDING_VERSION = 1, MAX_CHUNK_FAULTS = 65536 };

enum chunk_type { CHUNK_DEFINITIONS = 1, CHUNK_EVENTS, CHUNK_END, CHUNK_PART };

struct chunk {
	uint32_t type;
	uint32_t sequence; /* From 1. A spare copy repeats its original's. */
	uint32_t faults;
	uint64_t faults_before;
};

struct chunk_writer {
	ZSTD_CCtx *compressor;
	int level;
	uint32_t sequence;
	uint64_t faults;
};

/* `level` is zstd's, or 0 for the default. */
void chunks_begin(struct chunk_writer *writer, int level, struct buffer *out);
MUST_CHECK struct error *chunks_add(struct chunk_writer *writer, enum chunk_type type,
				    uint32_t faults, const struct buffer *content,
				    struct buffer *out);
/* Adds a chunk that chunks_add made for another file. */
void chunks_add_copy(struct chunk_writer *writer, const void *chunk, struct buffer *out);
void chunk_writer_free(struct chunk_writer *writer);

struct chunk_reader {
	struct input *input;
	ZSTD_DCtx *decompressor;
	struct buffer window; /* Read from the input, and used up to `used`. */
	size_t used;
	struct buffer content;
	uint32_t sequence; /* Of the last chunk given. */
	uint64_t faults; /* How many the headers seen so far account for. */
	uint64_t unpacked_bytes; /* Or tried to be. */
	uint64_t damaged_bytes;
	uint64_t missing_chunks;
	uint64_t cut_bytes; /* Of a last chunk that isn't all there. */
	bool skips_events; /* Those chunks are given with no content. */
};

bool chunks_recognise(const struct input *input);
MUST_CHECK struct error *chunks_open(struct chunk_reader *reader, struct input *input);
/* The next intact chunk, of type 0 at the end. Its content lasts until the next call. */
MUST_CHECK struct error *chunks_next(struct chunk_reader *reader, struct chunk *chunk,
				     struct reader *content);
/* Whether any byte follows the last chunk given. */
MUST_CHECK struct error *chunks_more(struct chunk_reader *reader, bool *more);
void chunk_reader_free(struct chunk_reader *reader);
