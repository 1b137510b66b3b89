#include "live/every_page/ptrace_effects.h"

#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

enum { CALL_EPOLL_PWAIT2 = 441, EPOLL_TIMEOUT = 3, RESTART_UNLESS_HANDLED = 514 };

bool call_needs_ptrace(const struct call_info *entry)
{
	/* LeakSanitizer's tracer is such a clone, whose own calls would never be seen. */
	return entry->number == SYS_ptrace ||
	       (entry->number == SYS_clone && entry->arguments[0] & CLONE_UNTRACED) ||
	       (entry->number == SYS_prctl && (int)entry->arguments[0] == PR_SET_PTRACER);
}

static bool is_privileged_tracer(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & 1U << CAP_SYS_PTRACE;
}

/* The path as this process can reach it, or NULL. The caller frees it. */
static char *path_in_thread(int32_t tid, int folder, uint64_t address)
{
	AUTO_FREE char *link = string_format("/proc/%d/mem", tid);
	AUTO_CLOSE int memory = open(link, O_RDONLY | O_CLOEXEC);
	char path[PATH_MAX] = "";

	if (memory < 0 || pread(memory, path, sizeof(path) - 1, (off_t)address) <= 0)
		return NULL;
	if (text_starts(path, "/proc/self/"))
		return string_format("/proc/%d/%s", tid, path + strlen("/proc/self/"));
	if (path[0] == '/' || folder == AT_FDCWD)
		return string_format("/proc/%d/%s/%s", tid, path[0] == '/' ? "root" : "cwd", path);
	return string_format("/proc/%d/fd/%d%s%s", tid, folder, *path ? "/" : "", path);
}

bool call_may_gain_privileges(int32_t tid, const struct call_info *entry)
{
	bool has_folder = entry->number == SYS_execveat;
	struct stat status;

	if ((entry->number != SYS_execve && !has_folder) || is_privileged_tracer())
		return false;

	AUTO_FREE char *path = path_in_thread(tid, has_folder ? (int)entry->arguments[0] : AT_FDCWD,
					      entry->arguments[has_folder]);

	return !path || (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
			 (status.st_mode & (S_ISUID | S_ISGID) ||
			  getxattr(path, "security.capability", NULL, 0) > 0));
}

static bool waits_for_milliseconds(const struct call_info *entry)
{
#ifdef SYS_epoll_wait
	if (entry->number == SYS_epoll_wait)
		return true;
#endif
	return entry->number == SYS_epoll_pwait;
}

/* A timeout in memory would begin anew, which is worse than EINTR. */
static bool can_restart(const struct call_info *entry)
{
	switch (entry->number) {
#ifdef SYS_rt_sigtimedwait
	case SYS_rt_sigtimedwait:
		return !entry->arguments[2];
#endif
#ifdef SYS_semtimedop
	case SYS_semop:
		return true;
	case SYS_semtimedop:
#endif
	case CALL_EPOLL_PWAIT2:
		return !entry->arguments[3];
	default:
		return waits_for_milliseconds(entry);
	}
}

void wait_keeper_enter(struct wait_keeper *keeper, int32_t tid, const struct call_info *entry)
{
	bool is_restart = keeper->will_restart;
	int timeout_ms = (int)entry->arguments[EPOLL_TIMEOUT];

	keeper->will_restart = keeper->is_shortened = false;
	if (!waits_for_milliseconds(entry) || timeout_ms <= 0)
		return;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!is_restart) {
		keeper->began_ns = now_ns;
		return;
	}

	uint64_t spent_ms = MIN((now_ns - keeper->began_ns) / NS_PER_MS, (uint64_t)timeout_ms);

	remote_replace_argument(tid, EPOLL_TIMEOUT,
				(unsigned long)((uint64_t)timeout_ms - spent_ms));
	keeper->is_shortened = true;
}

void wait_keeper_exit(struct wait_keeper *keeper, int32_t tid, const struct call_info *entry,
		      long result)
{
	if (keeper->is_shortened)
		remote_replace_argument(tid, EPOLL_TIMEOUT,
					(unsigned long)entry->arguments[EPOLL_TIMEOUT]);
	keeper->will_restart = result == -EINTR && can_restart(entry);
	/* The kernel acts on this result only if it has a signal or a trap to deal with. */
	if (keeper->will_restart && ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0)
		remote_replace_result(tid, -RESTART_UNLESS_HANDLED);
}
