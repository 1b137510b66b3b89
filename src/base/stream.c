#include "base/stream.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <sys/ioctl.h>

struct stream *stream_over(int fd, const char *name)
{
	struct stream *stream = NEW(struct stream);
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	stream->fd = fd;
	stream->name = string_copy(name);
	stream->is_terminal = isatty(fd);
	stream->colour = stream->is_terminal && !(no_colour && *no_colour) &&
			 !(terminal && text_equal(terminal, "dumb"));
	return stream;
}

struct stream *stream_standard(int fd)
{
	return stream_over(fd, fd == STDOUT_FILENO ? "standard output" : "standard error");
}

struct error *stream_create(const char *path, mode_t mode, struct stream **stream)
{
	int fd;

	if (text_equal(path, "-")) {
		*stream = stream_standard(STDOUT_FILENO);
		return NULL;
	}
	TRY(destination_open_file(path, mode, &fd));
	*stream = stream_over(fd, path);
	return NULL;
}

struct error *stream_flush(struct stream *stream)
{
	size_t size = stream->buffer.size;

	stream->buffer.size = 0;
	return file_write_all(stream->fd, stream->name, stream->buffer.bytes, size);
}

struct error *stream_close(struct stream *stream)
{
	if (!stream)
		return NULL;

	struct error *error = stream_flush(stream);

	if (stream->fd > STDERR_FILENO && close(stream->fd) != 0 && !error)
		error = error_errno(errno, "cannot write to %s", stream->name);
	buffer_free(&stream->buffer);
	free(stream->name);
	free(stream);
	return error;
}

unsigned stream_columns(const struct stream *stream)
{
	struct winsize window;
	const char *columns = getenv("COLUMNS");

	if (stream->is_terminal && ioctl(stream->fd, TIOCGWINSZ, &window) == 0 && window.ws_col)
		return window.ws_col;
	return columns ? (uint16_t)strtoul(columns, NULL, 10) : 0;
}
