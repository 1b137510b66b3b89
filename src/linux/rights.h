/* The facts that decide what the kernel lets this process trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Headers from before Linux 5.8 lack the last two. */
#define MAY_PTRACE (UINT64_C(1) << 19) /* CAP_SYS_PTRACE */
#define MAY_ADMIN (UINT64_C(1) << 21) /* CAP_SYS_ADMIN */
#define MAY_SYSLOG (UINT64_C(1) << 34) /* CAP_SYSLOG */
#define MAY_PERFMON (UINT64_C(1) << 38) /* CAP_PERFMON */
#define MAY_BPF (UINT64_C(1) << 39) /* CAP_BPF */

/* Who set this process's limits, and so where they can be changed. */
enum launcher { LAUNCHER_UNKNOWN, LAUNCHER_CONTAINER, LAUNCHER_SYSTEMD };

struct rights {
	uint64_t effective; /* Capabilities. */
	uint64_t bounding; /* Those that root would have here. */
	int64_t paranoid;
	int64_t kptr_restrict;
	const char *perf_filtered; /* The system call that a seccomp filter blocks, or NULL. */
	const char *bpf_filtered;
	enum launcher launcher;
	bool is_root;
	bool no_new_privileges; /* So sudo can't work. */
	bool in_user_namespace;
	bool has_perfmon; /* The kernel has CAP_PERFMON and CAP_BPF. */
	/* The level bars all but CAP_SYS_ADMIN: Debian's 3 and Ubuntu's 4, but not mainline's. */
	bool level_bars_all;
	bool tracefs_is_mounted;
};

/* It calls bpf() only if asked to, since a filter may kill for a call that it doesn't expect. */
struct rights rights_read(bool with_bpf);
/* Whether a seccomp filter applies. It may kill for a call that it doesn't expect. */
bool rights_are_filtered(void);
/* Whether loading BPF is worth a try. */
bool rights_allow_bpf(void);
