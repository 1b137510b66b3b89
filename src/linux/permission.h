/* Says why the kernel refuses to trace, and what would work here. All such advice comes from here.
 */
#pragma once

#include "base/error.h"
#include "linux/rights.h"
#include "trace/trace.h"

/* What is asked for, beyond the user-mode faults of one's own processes. */
enum privilege {
	PRIVILEGE_KERNEL_MODE = 1 << 0, /* With physical addresses. */
	PRIVILEGE_WHOLE_CPUS = 1 << 1, /* Or a cgroup. */
	PRIVILEGE_OTHER_USERS = 1 << 2,
	PRIVILEGE_TRACEPOINTS = 1 << 3,
	PRIVILEGE_BPF = 1 << 4,
	PRIVILEGE_KERNEL_SYMBOLS = 1 << 5,
};

/*
 * The cause of a refusal of the `wanted` privileges, and the remedies, any one of which is enough.
 * `again` is the command to put after sudo, or NULL where there is none.
 */
NEW_ERROR struct error *permission_explain(const struct rights *rights, uint32_t wanted,
					   const char *again);
/* The same, for this process. */
NEW_ERROR struct error *permission_denied(uint32_t wanted, const char *again);
/* The same for a live run, with all else that it needs, so that its first remedy is its last. */
NEW_ERROR struct error *permission_denied_to(const struct trace *trace, uint32_t wanted);
/* The first remedy alone, such as "run as root", for a note. The caller frees it. */
char *permission_hint(uint32_t wanted);
