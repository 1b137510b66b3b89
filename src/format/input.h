/* A saved input, read from its start onwards, whether it is a file or a pipe. */
#pragma once

#include "trace/trace.h"

#include <stdbool.h>

enum { INPUT_HEAD_SIZE = 16 };

struct input {
	char *path; /* As given, or "standard input". */
	int fd;
	bool is_folder;
	bool is_seekable;
	uint64_t size; /* Of a seekable file. */
	uint64_t position; /* How much has been read, for showing progress. */
	uint8_t head[INPUT_HEAD_SIZE]; /* The first bytes, for telling formats apart. */
	size_t head_size;
	/* For an input in several files: those to come, last first, and sizes for progress. */
	VECTOR(const char *) later;
	uint64_t size_before;
	uint64_t whole_size;
	bool is_whole_run; /* They are all of its pieces. */
};

struct input_format {
	bool (*recognises)(const struct input *input);
	/* Reads as much as fills in the trace's description. The input outlives the source. */
	struct error *(*open)(struct input *input, struct trace *trace, struct source **source);
	/* Whether `folder` is such a trace, and the file at `name` from it is a part. May be NULL.
	 */
	bool (*has_part)(const struct input *folder, const char *name);
};

extern const struct input_format recording_format, perf_data_format, ctf_format,
	coresight_snapshot_format;

/* "-" is standard input. */
MUST_CHECK struct error *input_open(const char *path, struct input **input);
/* Moves on to the next of its later files. */
MUST_CHECK struct error *input_open_next(struct input *input);
void input_close(struct input *input);
/* Reads on from `position`. Fewer than `size` bytes means the end. */
MUST_CHECK struct error *input_read(struct input *input, void *bytes, size_t size, size_t *got);
/* Fails if `packed` bytes of the file at `path` have unpacked to more than any real trace does. */
MUST_CHECK struct error *input_check_unpacked(const char *path, uint64_t packed, uint64_t unpacked);

/* Whether this is a regular file that holds a trace, in any format. */
bool input_is_trace(const char *path);
/* Whether a folder on the way to this file is a trace that needs it. */
bool input_is_part(const char *path);
/* These two tell the formats apart by their content. */
bool input_is_recognised(const struct input *input);
MUST_CHECK struct error *input_open_source(struct input *input, struct trace *trace,
					   struct source **source);
