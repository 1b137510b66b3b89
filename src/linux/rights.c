#include "linux/rights.h"

#include "base/file.h"
#include "linux/machine.h"
#include "linux/tracefs.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static uint64_t effective_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[0].effective | (uint64_t)sets[1].effective << 32;
}

static void read_capabilities(struct rights *rights)
{
	rights->effective = effective_capabilities();
	for (unsigned long number = 0; number < 64; number++) {
		int is_in_set = prctl(PR_CAPBSET_READ, number, 0, 0, 0);

		if (is_in_set < 0)
			break;
		rights->bounding |= (uint64_t)is_in_set << number;
		rights->has_perfmon |= UINT64_C(1) << number == MAY_PERFMON;
	}
}

static enum launcher find_launcher(void)
{
	/* A terminal that systemd started passes the variable on to every shell. */
	if (getenv("INVOCATION_ID") && getppid() == 1)
		return LAUNCHER_SYSTEMD;
	if (getenv("container") || getenv("KUBERNETES_SERVICE_HOST") ||
	    access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
	    machine_has_pid_namespace())
		return LAUNCHER_CONTAINER;
	return LAUNCHER_UNKNOWN;
}

/* Takes the result of a call whose arguments the kernel itself would refuse with EINVAL. */
static bool was_filtered(long result)
{
	return result < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS);
}

bool rights_are_filtered(void)
{
	return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}

bool rights_allow_bpf(void)
{
	return effective_capabilities() & (MAY_BPF | MAY_ADMIN);
}

static void find_filtered_calls(struct rights *rights, bool with_bpf)
{
	if (!rights_are_filtered())
		return;
	if (was_filtered(syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL)))
		rights->perf_filtered = "perf_event_open";
	if (!with_bpf)
		return;

	/* Older kernels check for these before they look at the arguments. */
	bool reaches_arguments =
		!rights->in_user_namespace && rights->effective & (MAY_BPF | MAY_ADMIN);

	if (reaches_arguments && was_filtered(syscall(SYS_bpf, -1, NULL, 0)))
		rights->bpf_filtered = "bpf";
	else if (was_filtered(syscall(SYS_memfd_create, "", ~0U)))
		rights->bpf_filtered = "memfd_create";
}

static bool opens_least_event(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0;
}

struct rights rights_read(bool with_bpf)
{
	struct rights rights = {
		.paranoid = 2,
		.launcher = find_launcher(),
		.is_root = geteuid() == 0,
		.no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0,
		.in_user_namespace = machine_has_user_namespace(),
		.tracefs_is_mounted = tracefs_is_mounted(),
	};

	file_read_number("/proc/sys/kernel/perf_event_paranoid", &rights.paranoid);
	file_read_number("/proc/sys/kernel/kptr_restrict", &rights.kptr_restrict);
	read_capabilities(&rights);
	find_filtered_calls(&rights, with_bpf);
	/* Only trying tells a patched kernel. Behind a filter, assume the stricter meaning. */
	rights.level_bars_all = rights.paranoid > 2 && !opens_least_event();
	return rights;
}
