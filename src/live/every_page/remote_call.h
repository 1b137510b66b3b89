/* Makes a thread that is stopped under ptrace run system calls, and then leaves it as it was. */
#pragma once

#include "base/vector.h"

#include <linux/audit.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* Only programs of pgflt's own architecture can be made to. 0 where that isn't implemented. */
#if defined(__x86_64__) && !defined(__ILP32__)
#define REMOTE_ARCH AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__)
#define REMOTE_ARCH AUDIT_ARCH_AARCH64
#elif defined(__ARMEL__)
#define REMOTE_ARCH AUDIT_ARCH_ARM
#else
#define REMOTE_ARCH 0
#endif

#ifdef SYS_mmap2
#define CALL_MMAP SYS_mmap2
#else
#define CALL_MMAP SYS_mmap
#endif

#define REMOTE_OPTIONS                                                                           \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
	 PTRACE_O_TRACECLONE)

enum { SYSCALL_STOP = SIGTRAP | 0x80, REMOTE_ARGUMENTS = 6, MAX_REGISTERS = 34 };

/* As waitpid reported it. */
struct stop {
	int32_t tid;
	int status;
};

typedef VECTOR(struct stop) stop_queue;

struct remote {
	int32_t tid;
	uint64_t instruction; /* Where the process has a system call instruction. */
	stop_queue *deferred; /* Gets what other threads report meanwhile. */
	unsigned long registers[MAX_REGISTERS];
	uint64_t signal_mask;
	bool left_group_stop;
	bool has_gone;
};

/* Looks in the vDSO, so that no page of a file is touched. 0 if there is none. */
uint64_t remote_find_instruction(int32_t pid, uint64_t vdso_start, uint64_t vdso_end);

/*
 * Set the first three members. The thread must have been seized with REMOTE_OPTIONS, and must not
 * be at the entry of a system call. False if it is out of reach.
 */
bool remote_begin(struct remote *remote);
/* The call's result, which is a negated errno if it failed. */
long remote_call(struct remote *remote, long number,
		 const unsigned long arguments[REMOTE_ARGUMENTS]);
/* Changes what the thread's own last call returns. */
void remote_set_result(struct remote *remote, long result);
void remote_end(struct remote *remote);

/* These two act at once, on a thread that is stopped at a call of its own. */
void remote_replace_argument(int32_t tid, size_t index, unsigned long value);
void remote_replace_result(int32_t tid, long result);

#define REMOTE_CALL(remote, number, ...) \
	remote_call(remote, number, (const unsigned long[REMOTE_ARGUMENTS]){ __VA_ARGS__ })
