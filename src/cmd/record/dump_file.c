#include "cmd/record/dump_file.h"

#include "base/file.h"
#include "base/thread.h"

static void *write_dump(void *context)
{
	struct dump_file *file = context;
	const struct buffer *bytes = &file->bytes;
	int fd = file->stream->fd;
	ssize_t step = 0;

	for (size_t done = 0; done < bytes->size && step >= 0; done += (size_t)step)
		step = RETRY_ON_EINTR(write(fd, bytes->bytes + done, bytes->size - done));
	/* A stall may come just before a crash. And some file systems tell of a full disk only now.
	 */
	file->errnum = step < 0 || (fdatasync(fd) != 0 && errno != EINVAL) ? errno : 0;
	file->is_written = true;
	return NULL;
}

static struct error *close_file(struct dump_file *file, struct error *error)
{
	if (error && file->stream)
		output_series_discard(file->series, file->stream);
	stream_abandon(file->stream);
	file->stream = NULL;
	buffer_free(&file->bytes);
	file->bytes = (struct buffer){ 0 };
	return error;
}

struct error *dump_file_start(struct dump_file *file)
{
	struct error *error = output_series_begin(file->series, true, &file->stream);

	if (error)
		return close_file(file, error);
	file->is_written = false;

	int errnum = thread_start(&file->thread, write_dump, file);

	return errnum ? close_file(file, error_errno(errnum, "cannot start a thread")) : NULL;
}

struct error *dump_file_finish(struct dump_file *file, char **path)
{
	pthread_join(file->thread, NULL);
	return close_file(
		file, file->errnum
			      ? error_errno(file->errnum, "cannot write to %s", file->stream->name)
			      : output_series_publish(file->series, file->stream, path));
}
