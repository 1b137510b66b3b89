#include "live/every_page/follower.h"

#include "linux/procfs.h"
#include "live/every_page/ptrace_effects.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { GET_CALL_INFO = 0x420e, AT_ENTRY = 1, AT_EXIT = 2 };

struct followed_thread {
	int32_t pid;
	struct call_info entry;
	struct wait_keeper keeper;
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
	struct call_info info;

	if (syscall(SYS_ptrace, PTRACE_SEIZE, pid, 0L, (long)REMOTE_OPTIONS) != 0 ||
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

/* Whatever it goes on to run isn't followed either. */
static bool let_go(struct follower *follower, int32_t tid, enum obstacle obstacle)
{
	follower->outcome->obstacles |= obstacle;
	ptrace(PTRACE_DETACH, tid, 0, 0);
	remove_thread(follower, tid);
	return false;
}

static void on_memory_call(const struct treatment *treatment, const struct call_info *entry,
			   long result)
{
	const uint64_t *arguments = entry->arguments;

	if (entry->number == SYS_mremap)
		fault_around_after_mremap(treatment, arguments, result);
	if (syscall_failed(&(struct syscall){ .result = result }))
		return;
	if (entry->number == CALL_MMAP)
		fault_around_after_mmap(treatment, arguments, (unsigned long)result);
	else if (entry->number == SYS_madvise)
		fault_around_after_madvise(treatment, arguments);
	else if (entry->number == SYS_mlock || (entry->number == SYS_mlock2 && !arguments[2]))
		fault_around_after_populating(treatment, arguments[0], arguments[1]);
	else if (entry->number == SYS_mlockall && !(arguments[0] & MCL_ONFAULT))
		treatment->outcome->obstacles |= OBSTACLE_POPULATED;
}

/* These two tell whether the thread is still followed. */
static bool on_call_exit(struct follower *follower, struct followed_thread *thread, int32_t tid,
			 const struct call_info *exit)
{
	struct treatment treatment = treatment_of(follower, thread->pid, tid);
	struct call_info entry = thread->entry;

	thread->entry = (struct call_info){ 0 };
	if (thread->has_execed) {
		*thread = (struct followed_thread){ .pid = thread->pid };
		treated_space_clear(treatment.space);
		if (exit->arch != REMOTE_ARCH)
			return let_go(follower, tid, OBSTACLE_ARCHITECTURE);
		fault_around_after_exec(&treatment);
	} else if (entry.arch == REMOTE_ARCH) {
		wait_keeper_exit(&thread->keeper, tid, &entry, (long)exit->result);
		if (treatment.space->is_ready)
			on_memory_call(&treatment, &entry, (long)exit->result);
	}
	return true;
}

static bool on_call(struct follower *follower, struct followed_thread *thread, int32_t tid)
{
	struct call_info call;

	read_call(tid, &call);
	if (call.place == AT_EXIT)
		return on_call_exit(follower, thread, tid, &call);
	thread->entry = call;
	if (call.place != AT_ENTRY || call.arch != REMOTE_ARCH)
		return true;
	if (call_needs_ptrace(&call)) {
		follower->outcome->obstacles |= OBSTACLE_PTRACE;
		return false;
	}
	if (call_may_gain_privileges(tid, &call))
		return let_go(follower, tid, OBSTACLE_SETUID);
	/* By the time that its exit is seen, another thread may have mapped something there. */
	if (call.number == SYS_munmap)
		fault_around_before_munmap(space_of(follower, thread->pid), call.arguments);
	wait_keeper_enter(&thread->keeper, tid, &call);
	return true;
}

static bool is_awaiting(const struct follower *follower, int32_t tid)
{
	VECTOR_EACH(stop, &follower->deferred)
		if (stop->tid == tid)
			return true;
	return false;
}

static void go_on(const struct follower *follower, struct stop stop)
{
	int signal = WSTOPSIG(stop.status);
	int event = stop.status >> 16;

	if (is_awaiting(follower, stop.tid))
		return;
	/* Job control: it stays stopped until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		ptrace(PTRACE_LISTEN, stop.tid, 0, 0);
	else
		resume(stop.tid, event || signal == SYSCALL_STOP ? 0 : signal);
}

/*
 * A new thread stops before it runs. A process is treated while its parent is still stopped too,
 * since that may change its mappings or end as soon as it goes on.
 */
static void on_birth(struct follower *follower, struct stop stop, int32_t parent)
{
	struct followed_thread *thread = add_thread(follower, stop.tid);
	struct treatment treatment = treatment_of(follower, thread->pid, stop.tid);
	const struct treated_space *inherited =
		map_get_pointer(&follower->spaces, (uint32_t)parent);

	if (thread->pid == stop.tid && inherited && inherited->is_ready)
		fault_around_after_fork(&treatment, inherited);
	else if (thread->pid == stop.tid)
		fault_around_after_exec(&treatment);
	go_on(follower, stop);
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
	if (WIFSTOPPED(child.status))
		on_birth(follower, child, parent);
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
	int event = stop.status >> 16;
	uint64_t parent = 0;

	if (!WIFSTOPPED(stop.status)) {
		remove_thread(follower, stop.tid);
		return;
	}
	if (!thread) {
		proc_status_number(stop.tid, "PPid", &parent);
		on_birth(follower, stop, (int32_t)parent);
		return;
	}
	if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
	    event == PTRACE_EVENT_CLONE) {
		on_creation(follower, thread->pid, (struct stop){ event_message(stop.tid) });
	} else if (WSTOPSIG(stop.status) == SYSCALL_STOP) {
		if (!on_call(follower, thread, stop.tid))
			return;
	} else if (event == PTRACE_EVENT_EXEC) {
		thread->has_execed = true;
		/* A thread that execs takes its process's id. */
		if (event_message(stop.tid) != stop.tid)
			remove_thread(follower, event_message(stop.tid));
	}
	go_on(follower, stop);
}

/* False once nothing is left to follow, or on SIGTERM. */
static bool next_stop(struct follower *follower, struct stop *stop)
{
	stop_queue *deferred = &follower->deferred;
	sigset_t signals;

	/* A signal that has been reported here would be lost if this process ended now. */
	if (deferred->count) {
		*stop = deferred->items[0];
		memmove(deferred->items, deferred->items + 1, --deferred->count * sizeof(*stop));
		return true;
	}
	if (follower->outcome->obstacles & OBSTACLE_PTRACE)
		return false;
	if (sigpending(&signals) == 0 && sigismember(&signals, SIGTERM))
		return false;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	while (!(stop->tid = waitpid(-1, &stop->status, __WALL | WNOHANG)))
		if (sigwaitinfo(&signals, NULL) == SIGTERM)
			return false;
	follower->outcome->saw_the_end = stop->tid < 0;
	return stop->tid > 0;
}

void follower_run(int32_t pid, struct every_page_outcome *outcome)
{
	struct follower follower = { .outcome = outcome };

	add_thread(&follower, pid);
	for (struct stop stop; next_stop(&follower, &stop);)
		if (stop.tid)
			on_stop(&follower, stop);
}
