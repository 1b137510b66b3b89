#include "live/allocations/holder.h"

#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LINK_FD = 0, LONGEST_START_MS = 2000 };

static const uint8_t library[] = {
#include "allocation_helper.h"
};

static void close_from(int first)
{
	enum { CLOSE_RANGE = 436 }; /* Older headers lack it. */

	if (syscall(CLOSE_RANGE, first, ~0U, 0) == 0)
		return;
	for (long fd = first, end = MIN(sysconf(_SC_OPEN_MAX), 1 << 16); fd < end; fd++)
		close((int)fd);
}

static bool keep_only(int link, int library_fd, int channel_fd)
{
	const int from[] = { fcntl(link, F_DUPFD, CHANNEL_FD + 1),
			     fcntl(library_fd, F_DUPFD, CHANNEL_FD + 1),
			     fcntl(channel_fd, F_DUPFD, CHANNEL_FD + 1) };

	if (dup2(from[0], LINK_FD) < 0 || dup2(from[1], LIBRARY_FD) < 0 ||
	    dup2(from[2], CHANNEL_FD) < 0)
		return false;
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	close_from(CHANNEL_FD + 1);
	return true;
}

static bool become_reachable(const struct user *user)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !(user->name && user_become(user)) && syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_DUMPABLE, 1) == 0;
}

/* A program that died before its loader ran stays counted, so the wait has an end. */
static void await_starts(struct channel *channel)
{
	for (int waited = 0; waited < LONGEST_START_MS && SHARED_LOAD(channel->starting);
	     waited++) {
		uint64_t last_ns = SHARED_LOAD(channel->last_start_ns);

		if (clock_ns(CLOCK_MONOTONIC) - last_ns > LONGEST_START_MS * NS_PER_MS)
			return;
		usleep(1000);
	}
}

static _Noreturn void hold(const struct file_holder *holder, int link, int channel_fd,
			   const struct user *user)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "pgflt-holder");
	if (keep_only(link, holder->library, channel_fd) && become_reachable(user) &&
	    send(LINK_FD, "", 1, MSG_NOSIGNAL) == 1)
		RETRY_ON_EINTR(read(LINK_FD, &(char){ 0 }, 1));
	SHARED_STORE(holder->channel->is_closed, 1);
	await_starts(holder->channel);
	_exit(0);
}

static struct error *create_library(int *fd)
{
	*fd = memfd_create(ALLOCATION_HELPER, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return error_errno(errno, "cannot make a file in memory");
	TRY(file_write_all(*fd, "a file in memory", library, sizeof(library)));
	if (fcntl(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
		return error_errno(errno, "cannot seal a file in memory");

	void *code = mmap(NULL, sizeof(library), PROT_READ | PROT_EXEC, MAP_PRIVATE, *fd, 0);

	if (code == MAP_FAILED)
		return error_errno(errno, "cannot run code from a file in memory");
	munmap(code, sizeof(library));
	return NULL;
}

static struct error *create_channel(int fd, struct channel **channel)
{
	/* A file that shrank would kill those who have it mapped. */
	bool is_made = fd >= 0 && ftruncate(fd, sizeof(**channel)) == 0 &&
		       fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
	/* With its pages in place, one fault in a program maps several. */
	void *memory = is_made ? mmap(NULL, sizeof(**channel), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_POPULATE, fd, 0)
			       : MAP_FAILED;

	if (memory == MAP_FAILED)
		return error_errno(errno, "cannot make memory to share with the command");
	*channel = memory;
	return NULL;
}

struct error *file_holder_start(struct file_holder *holder, const struct user *user)
{
	struct rlimit limit;
	int ends[2];

	*holder = (struct file_holder){ .link = -1, .library = -1 };
	/* The limit applies to files in memory too, with a signal. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct channel))
		return error_remedy(error_new("it needs a file in memory of %s",
					      show_size(sizeof(struct channel)).text),
				    "raise the limit on the size of files: ulimit -f");
	TRY(create_library(&holder->library));

	AUTO_CLOSE int channel_fd =
		memfd_create(ALLOCATION_HELPER "-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	TRY(create_channel(channel_fd, &holder->channel));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno(errno, "cannot start a process");
	holder->link = ends[0];

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		hold(holder, ends[1], channel_fd, user);
	}

	struct error *error = pid < 0 ? error_errno(errno, "cannot start a process") : NULL;

	close(ends[1]);
	holder->pid = MAX(pid, 0);
	/* If it can't become the user, it closes the channel, and the command fails likewise. */
	if (!error)
		RETRY_ON_EINTR(read(holder->link, &(char){ 0 }, 1));
	return error;
}

void file_holder_stop(struct file_holder *holder)
{
	/* Other children of pgflt may have a copy of this end. */
	if (holder->pid) {
		shutdown(holder->link, SHUT_RDWR);
		RETRY_ON_EINTR(waitpid(holder->pid, NULL, 0));
	}
	if (holder->channel)
		munmap(holder->channel, sizeof(*holder->channel));
	cleanup_close(&holder->link);
	cleanup_close(&holder->library);
}
