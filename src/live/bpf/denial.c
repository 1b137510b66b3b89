#include "live/bpf/denial.h"

#include "base/file.h"
#include "linux/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define DENIED "may not load BPF programs"

/* Headers from before Linux 5.8 lack these two. */
enum { CAPABILITY_PERFMON = 38, CAPABILITY_BPF = 39 };

static bool lacks_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const uint32_t both = CAP_TO_MASK(CAPABILITY_PERFMON) | CAP_TO_MASK(CAPABILITY_BPF);

	return syscall(SYS_capget, &header, sets) == 0 &&
	       !(sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) &&
	       (sets[1].effective & both) != both;
}

/* The kernel itself would refuse these calls for their arguments, with another error. */
static const char *filtered_call(void)
{
	if (syscall(SYS_bpf, -1, NULL, 0) < 0 && errno == EPERM)
		return "bpf";
	if (syscall(SYS_memfd_create, "", ~0U) < 0 && errno == EPERM)
		return "memfd_create";
	return NULL;
}

struct error *bpf_denial_explain(void)
{
	if (machine_has_user_namespace())
		return error_remedy(
			error_new("a process in a user namespace " DENIED),
			"run pgflt on the host, or start the container with --userns host");
	if (lacks_capabilities() && geteuid())
		return error_remedy(error_new("this user " DENIED),
				    "run as root, or with CAP_BPF and CAP_PERFMON");
	if (lacks_capabilities())
		return error_remedy(
			error_new("this root lacks CAP_BPF or CAP_PERFMON, and so " DENIED),
			"give it both: with --cap-add in a container, or CapabilityBoundingSet= in "
			"a unit");

	const char *call = prctl(PR_GET_SECCOMP) ? filtered_call() : NULL;

	if (call)
		return error_remedy(error_new("a seccomp filter blocks %s, so pgflt " DENIED, call),
				    "allow that call: in a unit with SystemCallFilter=%s, or in "
				    "the container's seccomp profile",
				    call);
	return error_remedy(error_new("a security policy says that pgflt " DENIED),
			    "look for a lockdown, SELinux or AppArmor denial in dmesg");
}
