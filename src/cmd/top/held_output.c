#include "cmd/top/held_output.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>

enum { PIPE_BYTES = 1 << 20 };

struct error *held_output_open(struct held_output *held, const struct owner *owner)
{
	TRY(temporary_open_unnamed(&held->file));
	if (pipe2(held->pipe, O_CLOEXEC) != 0)
		return error_errno(errno, "cannot keep the command's output");
	/* Only its owner can open it again, as /dev/stderr. */
	if (owner)
		(void)!fchown(held->pipe[1], owner->uid, owner->gid);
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

/* A process that runs on would die of SIGPIPE without a reader, so it gets one that outlives pgflt.
 */
static void relay_the_rest(int from)
{
	struct pollfd pipe = { .fd = from, .events = POLLIN };
	posix_spawn_file_actions_t actions;
	pid_t relay;

	if (poll(&pipe, 1, 0) == 1 && pipe.revents == POLLHUP)
		return;
	fcntl(from, F_SETFL, 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, from, STDIN_FILENO);
	posix_spawnp(&relay, "cat", &actions, NULL, (char *[]){ (char[]){ "cat" }, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
}

void held_output_release(struct held_output *held)
{
	char block[16 * KIB];

	if (held->pipe[1])
		close(held->pipe[1]);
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
	if (held->pipe[0]) {
		relay_the_rest(held->pipe[0]);
		close(held->pipe[0]);
	}
	*held = (struct held_output){ 0 };
}
