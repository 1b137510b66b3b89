/* without_perf COMMAND...: runs it under a seccomp filter like a container's, which blocks perf. */
#include "pages.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifndef BLOCKED
#define BLOCKED SYS_perf_event_open
#endif
#ifndef ACTION
#define ACTION (SECCOMP_RET_ERRNO | EPERM)
#endif

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BLOCKED, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, ACTION),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(rules) / sizeof(rules[0]), rules };

	MUST(argc > 1);
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	MUST(execvp(argv[1], argv + 1) == 0);
}
