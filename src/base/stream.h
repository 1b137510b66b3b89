/* Where results go. Writers append to `buffer` and call stream_drain between whole records. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct stream {
	struct buffer buffer;
	int fd;
	char *name; /* For messages. */
	bool is_terminal;
	bool colour; /* A terminal, and neither NO_COLOR nor TERM=dumb objects. */
};

/* Over standard output or standard error, which stay open. */
struct stream *stream_standard(int fd);
/* Creates or empties `path`; "-" is standard output. Refuses a link that another user planted. */
MUST_CHECK struct error *stream_create(const char *path, mode_t mode, struct stream **stream);
/* Takes `fd`; `name` is for messages. */
struct stream *stream_over(int fd, const char *name);
MUST_CHECK struct error *stream_flush(struct stream *stream);
/* Flushes and frees. */
MUST_CHECK struct error *stream_close(struct stream *stream);
/* The terminal's width, else $COLUMNS, else 0. */
unsigned stream_columns(const struct stream *stream);

static inline MUST_CHECK struct error *stream_drain(struct stream *stream)
{
	enum { WORTH_A_WRITE = 60 * 1024 };

	return stream->buffer.size >= WORTH_A_WRITE ? stream_flush(stream) : NULL;
}
