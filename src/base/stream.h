/* Where results go. Writers append to `buffer` and call stream_drain between whole records. */
#pragma once

#include "base/buffer.h"
#include "base/output_file.h"

#include <stdbool.h>

struct stream {
	struct buffer buffer;
	int fd;
	char *name; /* For messages. */
	struct output_file file; /* Zeros unless it came from stream_create. */
	bool publishes_early; /* The file takes its name at the next flush, not when it is closed.
			       */
	bool has_failed; /* A write did. */
	bool is_terminal;
	bool colour; /* A terminal, and neither NO_COLOR nor TERM=dumb objects. */
};

/* Over standard output or standard error, which stay open. */
struct stream *stream_standard(int fd);
/* "-" is standard output. */
MUST_CHECK struct error *stream_create(const char *path, const struct output_rules *rules,
				       struct stream **stream);
/* Takes `fd`; `name` is for messages. */
struct stream *stream_over(int fd, const char *name);
MUST_CHECK struct error *stream_flush(struct stream *stream);
/* Flushes, publishes and frees. */
MUST_CHECK struct error *stream_close(struct stream *stream);
/* That, if the work had no `error`. Otherwise a file that isn't published yet is dropped. */
MUST_CHECK struct error *stream_close_after(struct stream *stream, struct error *error);
void stream_abandon(struct stream *stream);
/* The terminal's width, else $COLUMNS, else 0. */
unsigned stream_columns(const struct stream *stream);

static inline MUST_CHECK struct error *stream_drain(struct stream *stream)
{
	enum { WORTH_A_WRITE = 60 * 1024 };

	return stream->buffer.size >= WORTH_A_WRITE ? stream_flush(stream) : NULL;
}
