#include "base/stream.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static struct stream *stream_over(int fd, const char *name)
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

static bool is_foreign_link(const char *path)
{
	struct stat link;

	return lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid != geteuid() &&
	       link.st_uid != 0;
}

static struct error *adopt_created(int fd, const char *path, struct stream **stream)
{
	if (fd < 0)
		return error_remedy(error_errno(errno, "cannot create %s", path),
				    "choose another place with -o");
	*stream = stream_over(fd, path);
	return NULL;
}

struct error *stream_create_new(const char *path, mode_t mode, struct stream **stream)
{
	return adopt_created(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), path,
			     stream);
}

struct error *stream_create(const char *path, mode_t mode, struct stream **stream)
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY;

	if (text_equal(path, "-")) {
		*stream = stream_standard(STDOUT_FILENO);
		return NULL;
	}

	int fd = open(path, flags | O_NOFOLLOW, mode);

	if (fd < 0 && errno == ELOOP) {
		if (is_foreign_link(path))
			return error_remedy(
				error_new(
					"will not write to %s: it is another user's symbolic link",
					path),
				"remove the link, or choose another name with -o");
		fd = open(path, flags, mode);
	}
	return adopt_created(fd, path, stream);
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
