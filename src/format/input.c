#include "format/input.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define FREELY_UNPACKED (64 * MIB)

enum { MAX_COMPRESSION = 2000 };

struct error *input_read(struct input *input, void *bytes, size_t size, size_t *got)
{
	*got = 0;
	if (input->position < input->head_size) {
		*got = MIN(size, input->head_size - (size_t)input->position);
		memcpy(bytes, input->head + input->position, *got);
		input->position += *got;
	}
	while (*got < size) {
		char *rest = (char *)bytes + *got;
		ssize_t step = input->is_seekable
				       ? pread(input->fd, rest, size - *got, (off_t)input->position)
				       : read(input->fd, rest, size - *got);

		if (step == 0)
			break;
		if (step < 0 && errno != EINTR)
			return error_errno(errno, "cannot read %s", input->path);
		*got += (size_t)MAX(step, 0);
		input->position += (size_t)MAX(step, 0);
	}
	return NULL;
}

static struct error *inspect(struct input *input)
{
	struct stat status;
	size_t got = 0;

	if (input->fd < 0 || fstat(input->fd, &status) != 0) {
		int errnum = errno;

		return error_remedy(
			error_errno(errnum, "cannot open %s", input->path),
			errnum == EACCES
				? "recordings are private to their owner: use sudo, or chown it"
				: "name a file with -i, or make one: pgflt record -- COMMAND");
	}
	if (isatty(input->fd))
		return error_remedy(error_new("%s is a terminal", input->path),
				    "pipe a recording in, or name one with -i");
	input->is_folder = S_ISDIR(status.st_mode);
	input->is_seekable = S_ISREG(status.st_mode);
	input->size = input->is_seekable ? (uint64_t)status.st_size : 0;
	if (!input->is_folder)
		TRY(input_read(input, input->head, sizeof(input->head), &got));
	input->head_size = got;
	input->position = 0;
	return NULL;
}

static struct error *open_path(struct input *input, const char *path)
{
	bool is_standard = text_equal(path, "-");

	input->path = string_copy(is_standard ? "standard input" : path);
	input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return inspect(input);
}

struct error *input_open_next(struct input *input)
{
	cleanup_close(&input->fd);
	free(input->path);
	input->size_before += input->size;
	input->position = input->head_size = 0;
	return open_path(input, input->later.items[--input->later.count]);
}

struct error *input_open(const char *path, struct input **opened)
{
	struct input *input = NEW(struct input);
	struct error *error = open_path(input, path);

	if (error)
		input_close(input);
	else
		*opened = input;
	return error;
}

void input_close(struct input *input)
{
	if (!input)
		return;
	cleanup_close(&input->fd);
	VECTOR_FREE(&input->later);
	free(input->path);
	free(input);
}

struct error *input_check_unpacked(const char *path, uint64_t packed, uint64_t unpacked)
{
	if (unpacked <= FREELY_UNPACKED + packed * MAX_COMPRESSION)
		return NULL;
	return error_new("%s unpacks to more than the limit of %s plus %s times its size", path,
			 show_size(FREELY_UNPACKED).text, show_count(MAX_COMPRESSION).text);
}

/* The first that recognises an input reads it. */
static const struct input_format *const formats[] = {
	&recording_format, &perf_data_format, &ctf_format, &coresight_snapshot_format, NULL,
};

static const struct input_format *format_of(const struct input *input)
{
	const struct input_format *const *format = formats;

	while (*format && !(*format)->recognises(input))
		format++;
	return *format;
}

bool input_is_recognised(const struct input *input)
{
	return format_of(input);
}

bool input_is_trace(const char *path)
{
	struct input input = { .path = string_copy(path), .fd = file_open_stored(AT_FDCWD, path) };
	struct error *error = inspect(&input);
	bool is_trace = !error && input.head_size && format_of(&input);

	error_free(error);
	cleanup_close(&input.fd);
	free(input.path);
	return is_trace;
}

static bool is_part_along(const char *path)
{
	for (const char *slash = path; slash && (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *way = string_format("%.*s/", (int)(slash - path), path);
		AUTO_CLOSE int fd = open(way, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct input folder = { .path = way, .fd = fd, .is_folder = true };

		for (const struct input_format *const *format = formats; *format; format++)
			if ((*format)->has_part && (*format)->has_part(&folder, slash + 1))
				return true;
	}
	return false;
}

/* A link may lead into the folder, or out of it. */
bool input_is_part(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *typed = string_format("%s%s", *path == '/' ? "" : "./", path);

	return is_part_along(real) || is_part_along(typed);
}

struct error *input_open_source(struct input *input, struct trace *trace, struct source **source)
{
	const struct input_format *format = format_of(input);

	if (format)
		return format->open(input, trace, source);
	if (!input->is_folder && !input->head_size)
		return error_remedy(error_new("%s is empty", input->path),
				    "make a recording with: pgflt record -- COMMAND");
	return error_remedy(
		error_new("%s is in no format that pgflt knows", input->path),
		"it reads its own recordings, perf.data files, CTF traces and CoreSight snapshots");
}
