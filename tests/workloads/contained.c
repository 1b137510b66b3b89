/*
 * contained [OPTION VALUE]... COMMAND...: runs it with a container's capabilities and seccomp
 * filter. It takes Docker's --cap-add, --user and -v, and --security-opt seccomp=PROFILE. A profile
 * lets perf_event_open and bpf through: new:        with the call's own capability or
 * CAP_SYS_ADMIN. This is the default. old-docker: with CAP_SYS_ADMIN. old-podman: with both; and
 * with CAP_SYS_ADMIN alone it gives ENOSYS. strict:     never. unconfined: always.
 */
#include "pages.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BIT(capability) (UINT64_C(1) << CAP_##capability)

static uint64_t capabilities =
	BIT(CHOWN) | BIT(DAC_OVERRIDE) | BIT(FOWNER) | BIT(KILL) | BIT(SETGID) | BIT(SETUID);
static const char *profile = "new";
static uid_t user;

static uint64_t capability_named(const char *name)
{
	uint64_t bit = !strcmp(name, "BPF")	     ? BIT(BPF)
		       : !strcmp(name, "PERFMON")    ? BIT(PERFMON)
		       : !strcmp(name, "SYS_ADMIN")  ? BIT(SYS_ADMIN)
		       : !strcmp(name, "SYS_PTRACE") ? BIT(SYS_PTRACE)
		       : !strcmp(name, "SYSLOG")     ? BIT(SYSLOG)
						     : 0;

	MUST(bit);
	return bit;
}

static void take_option(const char *option, const char *value)
{
	if (!strcmp(option, "--cap-add")) {
		capabilities |= capability_named(value);
	} else if (!strcmp(option, "--user")) {
		user = (uid_t)strtoul(value, NULL, 10);
	} else if (!strcmp(option, "--security-opt")) {
		profile = value + strlen("seccomp=");
	} else {
		MUST(!strcmp(option, "-v") &&
		     !strcmp(value, "/sys/kernel/tracing:/sys/kernel/tracing"));
		MUST(unshare(CLONE_NEWNS) == 0);
		MUST(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
		MUST(mount("none", "/sys/kernel/tracing", "tracefs", 0, NULL) == 0);
	}
}

static uint32_t verdict(uint64_t own_capability)
{
	int has_own = !!(capabilities & own_capability),
	    is_admin = !!(capabilities & BIT(SYS_ADMIN));

	if (!strcmp(profile, "old-podman") && is_admin)
		return has_own ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS;
	if (!strcmp(profile, "unconfined") || (!strcmp(profile, "old-docker") && is_admin) ||
	    (!strcmp(profile, "new") && (has_own || is_admin)))
		return SECCOMP_RET_ALLOW;
	return SECCOMP_RET_ERRNO | EPERM;
}

int main(int argc, char **argv)
{
	for (argv++; argv[0] && argv[0][0] == '-' && argv[1]; argv += 2)
		take_option(argv[0], argv[1]);

	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict(BIT(PERFMON))),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict(BIT(BPF))),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(rules) / sizeof(rules[0]), rules };

	MUST(argv[0]);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++)
		MUST(capabilities >> number & 1 || prctl(PR_CAPBSET_DROP, number) == 0);
	MUST(setgid(user) == 0 && setuid(user) == 0);
	MUST(setenv("container", "test", 1) == 0);
	MUST(execvp(argv[0], argv) == 0);
}
