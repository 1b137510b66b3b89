#include "live/every_page/every_page.h"

#include "base/file.h"
#include "base/kernel_release.h"
#include "live/every_page/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { DESCRIPTORS_BEFORE_FORK = 256 };

struct every_page {
	pid_t follower;
	struct every_page_outcome *outcome;
};

static _Noreturn void become_follower(int32_t pid, int answer, struct every_page_outcome *outcome)
{
	sigset_t all;

	/* The terminal's signals are for the command, which can't get them if this is stopped. */
	setsid();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	/* Under another name, `killall -9 pgflt` leaves it to let the command go in good order. */
	prctl(PR_SET_NAME, "every-page");
	prctl(PR_SET_PDEATHSIG, SIGTERM);

	int errnum = follower_attach(pid) ? 0 : errno;

	if (write(answer, &errnum, sizeof(errnum)) != sizeof(errnum) || errnum)
		_exit(1);
	for (int fd = 0; fd < MAX(answer + 1, DESCRIPTORS_BEFORE_FORK); fd++)
		close(fd);
	follower_run(pid, outcome);
	_exit(0);
}

static struct error *refusal(int errnum)
{
	if (errnum == EIO)
		return error_new("--every-page needs Linux 5.3 or later");
	return error_remedy(
		error_errno(errnum, "--every-page cannot follow the command with ptrace"),
		"it can't be used under a debugger or strace, in a container that forbids "
		"ptrace, or without root where kernel.yama.ptrace_scope is above 1");
}

struct error *every_page_start(int32_t pid, struct every_page **started)
{
	int ends[2];

	if (!REMOTE_ARCH)
		return error_new("--every-page works only on x86-64, arm64 and 32-bit ARM");

	struct every_page *every_page = NEW(struct every_page);
	void *shared = mmap(NULL, sizeof(*every_page->outcome), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*started = every_page;
	if (shared == MAP_FAILED)
		return error_errno(errno, "cannot prepare --every-page");
	every_page->outcome = shared;
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(errno, "cannot prepare --every-page");

	AUTO_CLOSE int answer = ends[0];

	every_page->follower = fork();
	if (every_page->follower == 0)
		become_follower(pid, ends[1], every_page->outcome);

	int errnum = every_page->follower < 0 ? errno : EPERM;

	close(ends[1]);
	if (RETRY_ON_EINTR(read(answer, &errnum, sizeof(errnum))) < 0 || errnum)
		return refusal(errnum);
	return NULL;
}

static bool was_ended_early(const struct every_page *every_page)
{
	siginfo_t ending = { 0 };

	waitid(P_PID, (id_t)every_page->follower, &ending, WEXITED | WNOHANG | WNOWAIT);
	return ending.si_pid && !every_page->outcome->saw_the_end &&
	       !(every_page->outcome->obstacles & OBSTACLE_PTRACE);
}

void every_page_conclude(const struct every_page *every_page, struct trace *trace)
{
	static const struct {
		enum obstacle obstacle;
		const char *text;
	} places[] = {
		{ OBSTACLE_ARCHITECTURE,
		  "in a program of another word size than pgflt, and in what that ran" },
		{ OBSTACLE_UNREACHABLE,
		  "in a program whose memory this user may not read, or which "
		  "has no vDSO" },
		{ OBSTACLE_SECCOMP,
		  "in what a program mapped or ran under its own seccomp filter" },
		{ OBSTACLE_PTRACE, "after a program began to use ptrace itself" },
		{ OBSTACLE_SETUID, "in a program that may gain privileges, such as a setuid one, "
				   "and in what that ran" },
		{ OBSTACLE_ADVICE, "in a file on which the program used madvise itself" },
	};

	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (every_page->outcome->obstacles & places[i].obstacle)
			gaps_warn(&trace->gaps, GAP_UNOBSERVED,
				  "--every-page could not switch fault-around off %s",
				  places[i].text);
	if (every_page->outcome->obstacles & OBSTACLE_MAPPING_LIMIT)
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "--every-page could not switch fault-around off in files too large to "
			  "split into pages\nraise vm.max_map_count%s",
			  kernel_is_before(trace_string(trace, trace->info.kernel), 6, 7)
				  ? ", or use Linux 6.7 or later"
				  : "");
	if (every_page->outcome->obstacles & OBSTACLE_POPULATED)
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "--every-page could not see touches of file pages that were locked or "
			  "populated in advance");
	if (was_ended_early(every_page))
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "--every-page ended early, because its process was killed");
	if (!every_page->outcome->any_treated)
		trace->info.flags &= ~(uint32_t)TRACE_EVERY_PAGE;
}

void every_page_destroy(struct every_page *every_page)
{
	if (!every_page)
		return;
	if (every_page->follower > 0) {
		kill(every_page->follower, SIGTERM);
		RETRY_ON_EINTR(waitpid(every_page->follower, NULL, 0));
	}
	if (every_page->outcome)
		munmap(every_page->outcome, sizeof(*every_page->outcome));
	free(every_page);
}
