#include "live/session/perf_open.h"

#include "base/file.h"
#include "linux/permission.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, bool is_cgroup)
{
	/* The kernel writes to the attributes when it finds them too new. */
	struct perf_event_attr copy = *attr;

	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

struct perf_event_attr perf_attr(uint32_t type, uint64_t config, uint32_t features)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME,
		.read_format = features & PERF_HAS_LOST_COUNT ? READ_FORMAT_LOST : 0,
		.exclude_kernel = !(features & PERF_HAS_KERNEL),
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

uint32_t perf_frames_allowed(uint32_t wanted)
{
	int64_t allowed = PERF_MAX_STACK_DEPTH;

	file_read_number("/proc/sys/kernel/perf_event_max_stack", &allowed);
	return (uint32_t)MIN(wanted, allowed);
}

void perf_attr_add_copy(struct perf_event_attr *attr, uint64_t register_mask, uint32_t copy_bytes)
{
	if (!register_mask)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = register_mask;
	attr->sample_stack_user = copy_bytes;
}

void perf_attr_add_stack(struct perf_event_attr *attr, uint32_t max_frames, uint64_t register_mask,
			 uint32_t copy_bytes)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = (uint16_t)perf_frames_allowed(max_frames);
	/* Some kernels refuse an ordinary user who does not say this too. */
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	perf_attr_add_copy(attr, register_mask, copy_bytes);
}

static int try_features(uint32_t features)
{
	struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, features);

	attr.disabled = 1;
	attr.sample_type |= features & PERF_HAS_PHYSICAL ? PERF_SAMPLE_PHYS_ADDR : 0;
	attr.sample_type |= features & PERF_HAS_PAGE_SIZE ? SAMPLE_DATA_PAGE_SIZE : 0;
	attr.sample_type |= features & PERF_HAS_CGROUP ? SAMPLE_CGROUP : 0;
	if (features & PERF_HAS_REGISTERS) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = UINT64_C(1) << STACK_POINTER_REGISTER;
	}

	AUTO_CLOSE int fd = perf_open(&attr, 0, -1, false);

	return fd < 0 ? errno : 0;
}

int perf_probe(uint32_t *features)
{
	*features = PERF_HAS_ALL;
	if (try_features(*features) == 0)
		return 0;
	*features = 0;
	for (uint32_t feature = 1; feature < PERF_HAS_ALL; feature <<= 1)
		if (try_features(feature) == 0)
			*features |= feature;
	return try_features(*features);
}

static struct error *explain_denial(int errnum, uint32_t wanted, const char *what,
				    const struct trace *trace)
{
	/* A filter may give the same error, but the setting shows that the kernel has them. */
	if (errnum == ENOSYS && access("/proc/sys/kernel/perf_event_paranoid", F_OK) != 0)
		return error_remedy(error_new("cannot trace: this kernel has no perf events"),
				    "use a kernel built with CONFIG_PERF_EVENTS");
	return error_context(permission_denied_to(trace, wanted), "cannot trace%s", what);
}

static struct error *explain_denial_at(int errnum, const struct attach_point *point,
				       const struct trace *trace)
{
	if (!point)
		return explain_denial(errnum, 0, "", trace);
	if (point->pid < 0 || point->is_cgroup)
		return explain_denial(errnum, PRIVILEGE_WHOLE_CPUS, " whole CPUs or cgroups",
				      trace);

	AUTO_FREE char *what = string_format(
		" thread %d, which is another user's or guards against tracing", point->pid);

	return explain_denial(errnum, PRIVILEGE_OTHER_USERS, what, trace);
}

bool perf_is_denial(int errnum)
{
	return errnum == EACCES || errnum == EPERM || errnum == ENOSYS;
}

struct error *perf_refusal(int errnum, const struct attach_point *point, const struct trace *trace)
{
	struct rlimit files = { 0 };
	struct error *error;

	if (perf_is_denial(errnum)) {
		error = explain_denial_at(errnum, point, trace);
	} else if (errnum == EMFILE) {
		getrlimit(RLIMIT_NOFILE, &files);
		error = error_remedy(error_new("too few file descriptors: each thread needs "
					       "several for each CPU, and the limit is %s",
					       show_count(files.rlim_cur).text),
				     "either: raise the hard limit (ulimit -Hn, as root)\nor:     "
				     "trace fewer threads with -t, or their cgroup with -G");
	} else if (errnum == ENOENT && point && point->is_cgroup) {
		error = error_remedy(
			error_new("the kernel has no perf_event state for that cgroup"),
			"if it still exists, enable any controller, as root: "
			"echo +pids >/sys/fs/cgroup/cgroup.subtree_control");
	} else {
		error = error_remedy(error_errno(errnum, "cannot open a perf event"),
				     "see what this machine offers: pgflt doctor");
	}
	error->errnum = errnum;
	return error;
}
