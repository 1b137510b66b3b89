#include "cmd/top/held_output.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>

enum { PIPE_BYTES = 1 << 20 };

struct error *held_output_open(struct held_output *held)
{
	TRY(temporary_open_unnamed(&held->file));
	if (pipe2(held->pipe, O_CLOEXEC) != 0)
		return error_errno(errno, "cannot keep the command's output");
	fcntl(held->pipe[0], F_SETFL, O_NONBLOCK);
	fcntl(held->pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
	return NULL;
}

void held_output_take(struct held_output *held)
{
	struct buffer *unstored = &held->unstored;

	if (!held->pipe[0])
		return;

	ssize_t size = read(held->pipe[0], buffer_room(unstored, PIPE_BYTES), PIPE_BYTES);

	if (size <= 0)
		return;
	unstored->size += (size_t)size;
	/* What a full disk refuses stays in memory. */
	if (pwrite(held->file, unstored->bytes, unstored->size, (off_t)held->stored) ==
	    (ssize_t)unstored->size) {
		held->stored += unstored->size;
		unstored->size = 0;
	}
}

static void print(const void *bytes, size_t size)
{
	error_free(file_write_all(STDOUT_FILENO, "standard output", bytes, size));
}

void held_output_release(struct held_output *held)
{
	char block[16 * KIB];

	held_output_take(held);
	for (uint64_t done = 0; done < held->stored; done += sizeof(block)) {
		size_t size = (size_t)MIN(held->stored - done, sizeof(block));

		if (file_read_at(held->file, done, block, size))
			print(block, size);
	}
	print(held->unstored.bytes, held->unstored.size);
	buffer_free(&held->unstored);
	if (held->file > 0)
		close(held->file);
	for (size_t end = 0; end < COUNT_OF(held->pipe) && held->pipe[end]; end++)
		close(held->pipe[end]);
	*held = (struct held_output){ 0 };
}
