#include "capture/every_page_follower.h"

#include "base/file.h"
#include "capture/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifdef SYS_mmap2
#define CALL_MMAP SYS_mmap2
#else
#define CALL_MMAP SYS_mmap
#endif

/* The kernel's ptrace_syscall_info, which older headers lack. */
enum { GET_CALL_INFO = 0x420e, AT_ENTRY = 1, AT_EXIT = 2 };

struct call_info {
	uint8_t place;
	uint32_t arch;
	uint64_t instruction_pointer;
	uint64_t stack_pointer;
	union {
		uint64_t number;
		int64_t result;
	};
	uint64_t arguments[REMOTE_ARGUMENTS];
};

struct followed_thread {
	int32_t pid;
	struct call_info entry;
	bool has_execed;
};

struct follower {
	struct map threads; /* By tid. */
	struct map spaces; /* By pid. */
	stop_queue deferred;
	struct every_page_outcome *outcome;
};

static bool read_call(int32_t tid, struct call_info *info)
{
	*info = (struct call_info){ 0 };
	return syscall(SYS_ptrace, GET_CALL_INFO, tid, sizeof(*info), info) > 0;
}

static void resume(int32_t tid, int signal)
{
	syscall(SYS_ptrace, PTRACE_SYSCALL, tid, 0L, (long)signal);
}

bool follower_attach(int32_t pid)
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
			     PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
	struct call_info info;

	if (syscall(SYS_ptrace, PTRACE_SEIZE, pid, 0L, options) != 0 ||
	    ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0 || waitpid(pid, NULL, __WALL) < 0 ||
	    !read_call(pid, &info))
		return false;
	resume(pid, 0);
	return true;
}

static struct followed_thread *add_thread(struct follower *follower, int32_t tid)
{
	struct followed_thread *thread = NEW(struct followed_thread);
	uint64_t pid = (uint32_t)tid;

	proc_status_number(tid, "Tgid", &pid);
	thread->pid = (int32_t)pid;
	map_set_pointer(&follower->threads, (uint32_t)tid, thread);
	return thread;
}

static struct treated_space *space_of(struct follower *follower, int32_t pid)
{
	struct treated_space *space = map_get_pointer(&follower->spaces, (uint32_t)pid);

	if (!space) {
		space = NEW(struct treated_space);
		*space = (struct treated_space){ .pid = pid, .userfaultfd = -1 };
		map_set_pointer(&follower->spaces, (uint32_t)pid, space);
	}
	return space;
}

static void remove_thread(struct follower *follower, int32_t tid)
{
	struct treated_space *space = map_get_pointer(&follower->spaces, (uint32_t)tid);

	free(map_get_pointer(&follower->threads, (uint32_t)tid));
	map_remove(&follower->threads, (uint32_t)tid);
	if (space)
		treated_space_clear(space);
	free(space);
	map_remove(&follower->spaces, (uint32_t)tid);
}

static struct treatment treatment_of(struct follower *follower, int32_t pid, int32_t tid)
{
	return (struct treatment){ space_of(follower, pid), tid, &follower->deferred,
				   follower->outcome };
}

/* Under an ordinary user's ptrace, such a program would run without its privileges. */
static bool would_gain_privileges(int32_t tid, uint64_t path_address)
{
	AUTO_FREE char *link = string_format("/proc/%d/mem", tid);
	AUTO_CLOSE int memory = geteuid() ? open(link, O_RDONLY | O_CLOEXEC) : -1;
	char path[PATH_MAX] = "";
	struct stat status;

	if (memory < 0 || pread(memory, path, sizeof(path) - 1, (off_t)path_address) <= 0)
		return false;

	AUTO_FREE char *whole =
		string_format("/proc/%d/%s/%s", tid, path[0] == '/' ? "root" : "cwd", path);

	return stat(whole, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID);
}

static void on_call_exit(struct follower *follower, struct followed_thread *thread, int32_t tid,
			 const struct call_info *exit)
{
	struct treatment treatment = treatment_of(follower, thread->pid, tid);
	const uint64_t *arguments = thread->entry.arguments;
	long result = (long)exit->result;
	bool failed = syscall_failed(&(struct syscall){ .result = result });

	if (thread->has_execed) {
		thread->has_execed = false;
		treated_space_clear(treatment.space);
		if (exit->arch == REMOTE_ARCH)
			fault_around_after_exec(&treatment);
		else
			follower->outcome->obstacles |= OBSTACLE_ARCHITECTURE;
	} else if (!treatment.space->is_ready || thread->entry.arch != REMOTE_ARCH) {
		return;
	} else if (thread->entry.number == CALL_MMAP && !failed) {
		fault_around_after_mmap(&treatment, (unsigned long)result, arguments[1],
					arguments[3] & MAP_ANONYMOUS ? -1 : (int)arguments[4]);
	} else if (thread->entry.number == SYS_munmap && !failed) {
		fault_around_after_munmap(&treatment, arguments[0], arguments[1]);
	} else if (thread->entry.number == SYS_mremap) {
		fault_around_after_mremap(&treatment, arguments, result);
	}
}

/* Whether the thread is still followed. */
static bool on_call(struct follower *follower, struct followed_thread *thread, int32_t tid)
{
	struct call_info call;

	read_call(tid, &call);
	if (call.place == AT_EXIT)
		on_call_exit(follower, thread, tid, &call);
	thread->entry = call.place == AT_ENTRY ? call : (struct call_info){ 0 };
	if (thread->entry.arch != REMOTE_ARCH)
		return true;
	if (call.number == SYS_ptrace) {
		follower->outcome->obstacles |= OBSTACLE_PTRACE;
		return false;
	}
	if (call.number == SYS_execve && would_gain_privileges(tid, call.arguments[0])) {
		follower->outcome->obstacles |= OBSTACLE_SETUID;
		ptrace(PTRACE_DETACH, tid, 0, 0);
		remove_thread(follower, tid);
		return false;
	}
	return true;
}

static bool is_awaiting(const struct follower *follower, int32_t tid)
{
	VECTOR_EACH(stop, &follower->deferred)
		if (stop->tid == tid)
			return true;
	return false;
}

/*
 * A new thread stops before it runs. A process is treated while its parent is still stopped too,
 * since that may change its mappings or end as soon as it goes on.
 */
static void on_birth(struct follower *follower, int32_t tid, int32_t parent)
{
	struct followed_thread *thread = add_thread(follower, tid);
	struct treatment treatment = treatment_of(follower, thread->pid, tid);
	const struct treated_space *inherited =
		map_get_pointer(&follower->spaces, (uint32_t)parent);

	if (thread->pid == tid && inherited && inherited->is_ready)
		fault_around_after_fork(&treatment, inherited);
}

static void on_creation(struct follower *follower, int32_t parent, struct stop child)
{
	/* Its stop was seen first, and dealt with. */
	if (!child.tid || map_get(&follower->threads, (uint32_t)child.tid))
		return;
	for (size_t i = 0; i < follower->deferred.count && !child.status; i++) {
		struct stop *queued = &follower->deferred.items[i];

		if (queued->tid == child.tid && WIFSTOPPED(queued->status)) {
			child.status = queued->status;
			queued->tid = 0;
		}
	}
	if (!child.status && waitpid(child.tid, &child.status, __WALL) < 0)
		return;
	if (!WIFSTOPPED(child.status))
		return;
	on_birth(follower, child.tid, parent);
	if (!is_awaiting(follower, child.tid))
		resume(child.tid, 0);
}

static int32_t event_message(int32_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
	return (int32_t)message;
}

static void on_stop(struct follower *follower, struct stop stop)
{
	struct followed_thread *thread = map_get_pointer(&follower->threads, (uint32_t)stop.tid);
	int signal = WSTOPSIG(stop.status);
	int event = stop.status >> 16;
	uint64_t parent = 0;

	if (!WIFSTOPPED(stop.status)) {
		remove_thread(follower, stop.tid);
		return;
	}
	if (!thread) {
		proc_status_number(stop.tid, "PPid", &parent);
		on_birth(follower, stop.tid, (int32_t)parent);
	} else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
		on_creation(follower, thread->pid, (struct stop){ event_message(stop.tid) });
	} else if (signal == SYSCALL_STOP) {
		if (!on_call(follower, thread, stop.tid))
			return;
	} else if (event == PTRACE_EVENT_EXEC) {
		thread->has_execed = true;
		/* A thread that execs takes its process's id. */
		if (event_message(stop.tid) != stop.tid)
			remove_thread(follower, event_message(stop.tid));
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* Job control: it stays stopped until SIGCONT. */
		ptrace(PTRACE_LISTEN, stop.tid, 0, 0);
		return;
	}
	if (!is_awaiting(follower, stop.tid))
		resume(stop.tid, event || signal == SYSCALL_STOP ? 0 : signal);
}

void follower_run(int32_t pid, struct every_page_outcome *outcome)
{
	struct follower follower = { .outcome = outcome };
	stop_queue *deferred = &follower.deferred;

	add_thread(&follower, pid);
	while (!(outcome->obstacles & OBSTACLE_PTRACE)) {
		struct stop stop;

		if (deferred->count) {
			stop = deferred->items[0];
			memmove(deferred->items, deferred->items + 1,
				--deferred->count * sizeof(stop));
		} else {
			stop.tid = (int32_t)TEMP_FAILURE_RETRY(waitpid(-1, &stop.status, __WALL));
		}
		if (stop.tid < 0)
			return;
		if (stop.tid)
			on_stop(&follower, stop);
	}
}
