/* The checks that trace a child of pgflt's own, with the code that every command uses. */
#include "base/file.h"
#include "cmd/doctor/checks.h"
#include "cmd/doctor/self_test.h"
#include "linux/permission.h"
#include "linux/tracefs.h"
#include "live/session/perf_open.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86 true
#else
#define IS_X86 false
#endif

struct examination {
	struct self_test basic;
	uint32_t features;
};

static struct error *needs_privilege(const char *what, enum privilege privilege)
{
	return error_context(permission_denied(privilege, ANY_COMMAND), "the kernel withholds %s",
			     what);
}

static struct error *needs_linux(const char *version)
{
	return error_remedy(error_new("this kernel is too old"), "use Linux %s or later", version);
}

static struct error *unless_all(unsigned seen, const char *what)
{
	return seen == SELF_TEST_USER_FAULTS
		       ? NULL
		       : error_new("%u of %d known faults %s", seen, SELF_TEST_USER_FAULTS, what);
}

/* Takes the self-test's own error, if it has one. */
static struct error *failure_of(struct self_test *self_test, unsigned seen, const char *what)
{
	struct error *error = self_test->error ?: unless_all(seen, what);

	self_test->error = NULL;
	return error;
}

static struct error *try_events(struct examination *examination, char **detail)
{
	*detail = string_format("page-faults, minor-faults, major-faults: saw all %d known faults",
				SELF_TEST_USER_FAULTS);
	return failure_of(&examination->basic, examination->basic.user_faults, "were seen");
}

static struct error *try_durations(struct examination *examination, char **detail)
{
	*detail = string_copy("each entry paired with its completion");
	return unless_all(examination->basic.timed, "had a duration");
}

static struct error *try_kernel_faults(struct examination *examination, char **detail)
{
	*detail = string_format("saw all %d known faults inside read()", SELF_TEST_KERNEL_FAULTS);
	if (!(examination->features & PERF_HAS_KERNEL))
		return needs_privilege("its own faults", PRIVILEGE_KERNEL_MODE);
	return examination->basic.kernel_faults == SELF_TEST_KERNEL_FAULTS
		       ? NULL
		       : error_new("%u of %d known faults inside read() were seen",
				   examination->basic.kernel_faults, SELF_TEST_KERNEL_FAULTS);
}

/* The event is never switched on, so nobody else's process is traced. */
static struct error *try_whole_machine(struct examination *examination, char **detail)
{
	struct perf_event_attr attr =
		perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, examination->features);

	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_open(&attr, -1, MAX(sched_getcpu(), 0), false);
	int errnum = errno;

	*detail = string_copy("opened an event on a whole CPU");
	if (fd >= 0)
		return NULL;
	return errnum == EACCES || errnum == EPERM
		       ? needs_privilege("whole CPUs", PRIVILEGE_WHOLE_CPUS)
		       : error_errno(errnum, "cannot open an event on a whole CPU");
}

static struct error *try_page_sizes(struct examination *examination, char **detail)
{
	*detail = string_copy("each fault says whether a page was there, and its size");
	if (!(examination->features & PERF_HAS_PAGE_SIZE))
		return needs_linux("5.11");
	if (!examination->basic.sized)
		return error_remedy(error_new("this kernel gives every page a size of 0"),
				    "on 32-bit ARM, use a kernel built with LPAE");
	return unless_all(examination->basic.sized, "had a page size");
}

static struct error *try_frames(struct examination *examination, char **detail)
{
	*detail = string_copy("each fault says whether its page was copied");
	if (!examination->basic.sized)
		return error_new("they are of no use without page-sizes");
	if (!(examination->features & PERF_HAS_PHYSICAL))
		return needs_privilege("physical addresses", PRIVILEGE_KERNEL_MODE);
	return unless_all(examination->basic.with_frame, "had a physical address");
}

static struct error *try_cgroups(struct examination *examination, char **detail)
{
	*detail = string_copy("each fault names its cgroup");
	if (!(examination->features & PERF_HAS_CGROUP))
		return error_remedy(error_new("this kernel doesn't sample cgroups"),
				    "use Linux 5.7 or later, built with CONFIG_CGROUP_PERF");

	struct error *error = unless_all(examination->basic.with_cgroup, "had a cgroup");

	return error ? error_remedy(error, "sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup") : NULL;
}

static struct error *try_loss_counts(struct examination *examination, char **detail)
{
	*detail = string_copy("each event counts the faults that it loses");
	return examination->features & PERF_HAS_LOST_COUNT ? NULL : needs_linux("6.0");
}

static struct error *try_locked_memory(struct examination *examination, char **detail)
{
	*detail = string_format("mapped rings of %s a CPU",
				show_size(examination->basic.ring_bytes).text);
	if (!examination->basic.rings_shrank)
		return NULL;

	int64_t allowed_kb = 0;

	/* Other tracers may be using up an allowance that was raised already. */
	file_read_number("/proc/sys/kernel/perf_event_mlock_kb", &allowed_kb);
	return error_remedy(error_new("only %s", *detail),
			    "either: sudo sysctl kernel.perf_event_mlock_kb=%" PRId64 "\n"
			    "or:     raise ulimit -l, or end this user's other tracers",
			    MAX(2 * allowed_kb, 8192));
}

static struct error *try_stacks(struct examination *examination, char **detail)
{
	struct self_test self_test = self_test_run(
		&(struct needs){ .wanted = NEED_STACKS, .stacks = STACKS_DWARF, .max_stack = 8 },
		ENGINE_PERF);

	*detail = string_copy("unwound the known faults' stacks");
	/* Small rings may drop some copies of the stack, so one is enough. */
	return failure_of(&self_test, self_test.with_callers ? SELF_TEST_USER_FAULTS : 0,
			  "had a caller");
}

static struct error *why_no_tracepoint(const char *path, const char *option)
{
	AUTO_CLOSE int root = tracefs_open();

	if ((root >= 0 && tracefs_has(root, path)) || errno == EPERM || errno == EACCES)
		return needs_privilege("its tracepoints", PRIVILEGE_TRACEPOINTS);
	return error_remedy(error_new("this kernel has no %s", path), "use a kernel built with %s",
			    option);
}

static struct error *try_unmapping(struct examination *examination, char **detail)
{
	*detail = string_copy("saw a known munmap");
	return examination->basic.releases
		       ? NULL
		       : why_no_tracepoint("events/raw_syscalls", "CONFIG_FTRACE_SYSCALLS");
}

static struct error *try_syscalls(struct examination *examination, char **detail)
{
	struct self_test self_test =
		self_test_run(&(struct needs){ .wanted = NEED_SYSCALLS }, ENGINE_PERF);

	*detail = string_format("saw %u syscalls between the faults", self_test.syscalls);
	error_free(self_test.error);
	return self_test.syscalls
		       ? NULL
		       : why_no_tracepoint("events/raw_syscalls", "CONFIG_FTRACE_SYSCALLS");
}

static struct error *try_x86_tracepoints(struct examination *examination, char **detail)
{
	*detail = string_copy("exceptions:page_fault_user and _kernel told writes from reads");
	if (examination->basic.with_access == SELF_TEST_USER_FAULTS)
		return NULL;
	return IS_X86 ? why_no_tracepoint("events/exceptions", "CONFIG_EVENT_TRACING")
		      : error_new("they exist only on x86, so LTTng sees no faults here");
}

static struct error *try_bpf(struct examination *examination, char **detail)
{
	struct self_test self_test = self_test_run(&(struct needs){ 0 }, ENGINE_BPF);
	/* The kernel runs no program while a CPU is busy with other BPF work, so one is enough. */
	struct error *error =
		failure_of(&self_test, self_test.timed ? SELF_TEST_USER_FAULTS : 0, "were seen");

	*detail =
		string_format("loaded the programs, which timed %u known faults", self_test.timed);
	return error;
}

static const struct {
	const char *id;
	const char *loses;
	struct error *(*try)(struct examination *examination, char **detail);
} capture_checks[] = {
	{ "fault-events", "all live tracing; files can still be read", try_events },
	{ "durations", "how long each fault took", try_durations },
	{ "kernel-faults", "faults inside system calls such as read(), but for their number",
	  try_kernel_faults },
	{ "whole-machine", "-a, -C and -G", try_whole_machine },
	{ "page-sizes", "most kinds of fault, refaults, and huge pages", try_page_sizes },
	{ "physical-addresses", "the kinds zero, cow-copy and cow-reuse, which become anon and cow",
	  try_frames },
	{ "cgroups", "the cgroup field", try_cgroups },
	{ "loss-counts", "where each lost fault was lost; the total is still known",
	  try_loss_counts },
	{ "locked-memory", "faults in a burst, which overflow smaller rings", try_locked_memory },
	{ "call-stacks", "--call-graph dwarf", try_stacks },
	{ "unmapping", "exact names for memory that mremap moved, and who gave pages back",
	  try_unmapping },
	{ "syscalls", "--syscalls and -e", try_syscalls },
	{ "x86-tracepoints", "reads told from writes, except where other evidence settles it",
	  try_x86_tracepoints },
	{ "bpf", "--engine bpf; top and metrics use perf's rings, which cost more", try_bpf },
};

void checks_of_capture(struct checks *checks)
{
	struct examination examination = { self_test_run(&(struct needs){ .wanted = NEED_ACCESS },
							 ENGINE_PERF) };
	bool can_trace = !examination.basic.error;

	perf_probe(&examination.features);
	for (size_t i = 0; i < COUNT_OF(capture_checks); i++) {
		AUTO_FREE char *detail = NULL;
		bool is_tried = can_trace || i == 0;
		struct error *error =
			is_tried ? capture_checks[i].try(&examination, &detail) : NULL;

		checks_add(checks, capture_checks[i].id, capture_checks[i].loses, error, "%s",
			   detail ?: "not tried, since it needs fault-events");
		if (!is_tried)
			checks->checks.items[checks->checks.count - 1].result = CHECK_UNTRIED;
	}
}
