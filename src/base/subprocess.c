#include "base/subprocess.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#define MAX_OUTPUT (4 * MIB)

static bool redirect(int output)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	return dup2(output, STDOUT_FILENO) >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
	       dup2(nothing, STDERR_FILENO) >= 0;
}

bool subprocess_run_after(bool (*prepare)(const void *context), const void *context,
			  const char *const *words, struct buffer *output)
{
	int ends[2], status = 1;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;

	pid_t child = fork();

	if (child == 0) {
		if (redirect(ends[1]) && (!prepare || prepare(context)))
			execvp(words[0], (char **)words);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	error_free(file_read_fd(ends[0], words[0], MAX_OUTPUT, output));
	close(ends[0]);
	return child > 0 && RETRY_ON_EINTR(waitpid(child, &status, 0)) == child && status == 0;
}

bool subprocess_run(const char *const *words, struct buffer *output)
{
	return subprocess_run_after(NULL, NULL, words, output);
}
