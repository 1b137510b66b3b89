#include "base/subprocess.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#define MAX_OUTPUT (4 * MIB)

bool subprocess_run(const char *const *words, struct buffer *output)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status = 1;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	bool started = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ) == 0;

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	error_free(file_read_fd(ends[0], words[0], MAX_OUTPUT, output));
	close(ends[0]);
	return started && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}
