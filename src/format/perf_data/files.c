#include "format/perf_data/files.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static const char folder_head[] = "data";

bool perf_data_files_recognise(const struct input *input)
{
	uint8_t head[INPUT_HEAD_SIZE];
	bool swapped;

	if (!input->is_folder)
		return perf_data_has_magic(input->head, input->head_size, &swapped);

	AUTO_CLOSE int fd = file_open_stored(input->fd, folder_head);

	return fd >= 0 && file_read_at(fd, 0, head, sizeof(head)) &&
	       perf_data_has_magic(head, sizeof(head), &swapped);
}

bool perf_data_files_has_part(const struct input *folder, const char *name)
{
	const char *number = text_starts(name, "data.") ? name + strlen("data.") : name;

	return (text_starts(name, "kcore_dir/") ||
		(number != name && !number[strspn(number, "0123456789")])) &&
	       perf_data_files_recognise(folder);
}

static uint64_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* The file form keeps its names and build ids at its end, where a pipe can't go first. */
static struct error *spool(struct perf_data_files *files, int *fd)
{
	enum { STEP = 256 * 1024 };
	AUTO_FREE char *bytes = memory_zeroed(STEP, 1);

	TRY(temporary_open_unnamed(fd));
	VECTOR_PUSH(&files->fds, *fd);
	for (size_t got = STEP; got == STEP;) {
		TRY(input_read(files->input, bytes, STEP, &got));
		TRY(file_write_all(*fd, "a temporary file", bytes, got));
	}
	return NULL;
}

static void begin_stream(struct perf_data_files *files, int fd, uint64_t offset, uint64_t end)
{
	perf_data_stream_free(&files->stream);
	files->stream = (struct perf_data_stream){ .path = files->path,
						   .fd = fd,
						   .is_seekable = true,
						   .swapped = files->header->swapped,
						   .offset = offset,
						   .end = end,
						   .progress = &files->input->position };
}

struct error *perf_data_files_open(struct perf_data_files *files, struct input *input,
				   struct perf_data_header *header)
{
	uint8_t head[INPUT_HEAD_SIZE] = { 0 };
	int fd = input->fd;

	*files = (struct perf_data_files){ .input = input,
					   .header = header,
					   .path = string_copy(input->path) };
	memcpy(head, input->head, input->head_size);
	if (input->is_folder) {
		fd = file_open_regular(input->fd, folder_head);
		VECTOR_PUSH(&files->fds, fd);
		if (!file_read_at(fd, 0, head, sizeof(head)))
			return error_new("cannot read %s/%s", input->path, folder_head);
	}
	perf_data_has_magic(head, sizeof(head), &header->swapped);

	struct reader header_size = { head + sizeof(uint64_t), sizeof(uint64_t), header->swapped };

	if (reader_u64(&header_size) == PERF_DATA_PIPE_HEADER_SIZE) {
		_Static_assert((int)INPUT_HEAD_SIZE == (int)PERF_DATA_PIPE_HEADER_SIZE,
			       "a pipe has been read as far as its first record");
		begin_stream(files, fd, PERF_DATA_PIPE_HEADER_SIZE, INT64_MAX);
		files->stream.is_pipe_form = true;
		files->stream.is_seekable = input->is_seekable || input->is_folder;
		return NULL;
	}
	if (!input->is_seekable && !input->is_folder)
		TRY(spool(files, &fd));
	TRY(perf_data_header_read(header, fd, size_of(fd)));
	if (header->has_parts && !input->is_folder)
		return error_remedy(error_new("%s is only the head of a recording", input->path),
				    "name the folder that holds it and its data.N files");
	/* A killed recorder hasn't said that there are parts. */
	header->has_parts |= input->is_folder && faccessat(input->fd, "data.0", F_OK, 0) == 0;
	begin_stream(files, fd, MIN(header->data_offset, size_of(fd)),
		     MIN(header->data_end, size_of(fd)));
	return NULL;
}

static void warn_of_missing_records(struct perf_data_files *files)
{
	const struct perf_data_stream *stream = &files->stream;
	const struct perf_data_header *header = files->header;
	struct trace *trace = header->trace;
	bool is_head = !files->parts;
	uint64_t end = !stream->is_seekable		  ? stream->offset
		       : is_head && !stream->is_pipe_form ? header->data_end
							  : size_of(stream->fd);
	uint64_t missing = end - MIN(end, stream->good_until);

	if (missing)
		gaps_warn(&trace->gaps, GAP_DAMAGED,
			  "%s is cut short or damaged: it was read up to byte %s, and at least %s "
			  "byte%s of records after that could not be",
			  stream->path, show_count(stream->good_until).text,
			  show_count(missing).text, plural(missing));
	else if (stream->is_untidy)
		gaps_warn(&trace->gaps, GAP_DAMAGED, "%s is cut short: it ends within a record",
			  stream->path);
	if (is_head && header->was_killed)
		gaps_warn(
			&trace->gaps, GAP_DAMAGED,
			"%s has a data size of 0, so its recorder was killed or is still running\n"
			"every whole record was read; the latest faults and the list of build ids "
			"are missing",
			stream->path);
	else if (is_head && header->is_cut)
		gaps_warn(&trace->gaps, GAP_DAMAGED,
			  "%s is cut short: event names and build ids, which come last, may be "
			  "missing",
			  stream->path);
}

static struct error *open_next_part(struct perf_data_files *files)
{
	AUTO_FREE char *name = string_format("data.%u", files->parts);
	int fd = files->header->has_parts ? file_open_regular(files->input->fd, name) : -1;

	if (fd < 0 && files->header->has_parts && (errno != ENOENT || !files->parts))
		return error_errno(errno, "cannot open %s/%s", files->input->path, name);
	files->ended = fd < 0;
	if (files->ended)
		return NULL;
	VECTOR_PUSH(&files->fds, fd);
	files->parts++;
	free(files->path);
	files->path = string_format("%s/%s", files->input->path, name);
	begin_stream(files, fd, 0, size_of(fd));
	return NULL;
}

struct error *perf_data_files_next(struct perf_data_files *files, struct perf_data_item *item)
{
	item->bytes = NULL;
	while (!files->ended) {
		TRY(perf_data_stream_next(&files->stream, item));
		if (item->bytes)
			break;
		warn_of_missing_records(files);
		TRY(open_next_part(files));
	}
	return NULL;
}

void perf_data_files_close(struct perf_data_files *files)
{
	perf_data_stream_free(&files->stream);
	VECTOR_EACH(fd, &files->fds)
		cleanup_close(fd);
	VECTOR_FREE(&files->fds);
	free(files->path);
}
