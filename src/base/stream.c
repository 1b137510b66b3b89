#include "base/stream.h"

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

struct error *stream_create(const char *path, const struct output_rules *rules,
			    struct stream **stream)
{
	struct output_file file;
	AUTO_CLOSE int fd = -1;

	if (text_equal(path, "-")) {
		*stream = stream_standard(STDOUT_FILENO);
		return NULL;
	}

	struct error *error = output_file_open(&file, path, rules, &fd);

	if (error) {
		output_file_close(&file);
		return error;
	}
	*stream = stream_over(take_fd(&fd), path);
	(*stream)->file = file;
	return NULL;
}

struct error *stream_flush(struct stream *stream)
{
	size_t size = stream->buffer.size;

	stream->buffer.size = 0;

	struct error *error =
		output_file_prepare(&stream->file, stream->fd)
			?: file_write_all(stream->fd, stream->name, stream->buffer.bytes, size);

	stream->has_failed |= !!error;
	return error || !stream->publishes_early ? error : output_file_publish(&stream->file);
}

static void destroy(struct stream *stream)
{
	output_file_close(&stream->file);
	if (stream->fd > STDERR_FILENO)
		close(stream->fd);
	buffer_free(&stream->buffer);
	free(stream->name);
	free(stream);
}

struct error *stream_close(struct stream *stream)
{
	if (!stream)
		return NULL;

	struct error *error = stream_flush(stream);
	/* NFS reports a full disk only at a close. Closing a copy asks it, and keeps the lock. */
	int copy = !error && stream->fd > STDERR_FILENO ? dup(stream->fd) : -1;

	if (copy >= 0 && close(copy) != 0)
		error = error_errno(errno, "cannot write to %s", stream->name);
	error = error ?: output_file_publish(&stream->file);
	destroy(stream);
	return error;
}

void stream_abandon(struct stream *stream)
{
	if (!stream)
		return;
	/* What is out already can't be taken back, so it gets the records that are whole. */
	if (!output_file_is_pending(&stream->file) && !stream->has_failed)
		error_free(stream_flush(stream));
	destroy(stream);
}

struct error *stream_close_after(struct stream *stream, struct error *error)
{
	if (!error)
		return stream_close(stream);
	stream_abandon(stream);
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
