/* perf_event_open, what this kernel offers through it, and why it refuses. */
#pragma once

#include "linux/perf_record.h"
#include "live/session/tracee.h"

/* The number that perf gives the user stack pointer, where pgflt knows it. */
#if defined(__x86_64__) || defined(__i386__)
#define STACK_POINTER_REGISTER 7
#elif defined(__aarch64__)
#define STACK_POINTER_REGISTER 31
#elif defined(__arm__)
#define STACK_POINTER_REGISTER 13
#elif defined(__riscv)
#define STACK_POINTER_REGISTER 2
#else
#define STACK_POINTER_REGISTER 63
#endif

enum perf_feature {
	PERF_HAS_KERNEL = 1 << 0, /* Faults in kernel mode. */
	PERF_HAS_PHYSICAL = 1 << 1,
	PERF_HAS_PAGE_SIZE = 1 << 2, /* Linux 5.11 */
	PERF_HAS_CGROUP = 1 << 3, /* Linux 5.7 */
	PERF_HAS_LOST_COUNT = 1 << 4, /* Linux 6.0, and later releases of 5.10 */
	PERF_HAS_REGISTERS = 1 << 5,
	PERF_HAS_ALL = (1 << 6) - 1,
};

/* A descriptor, or -1 and errno. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, bool is_cgroup);
/* What all events on a ring must share: the clock, and where records hold their id and time. */
struct perf_event_attr perf_attr(uint32_t type, uint64_t config, uint32_t features);
/* Asks for the call chain, and unless `register_mask` is 0, for those and the top of the stack. */
void perf_attr_add_stack(struct perf_event_attr *attr, uint32_t max_frames, uint64_t register_mask,
			 uint32_t copy_bytes);
/* Only the registers and the copy, with no chain. It does nothing for a mask of 0. */
void perf_attr_add_copy(struct perf_event_attr *attr, uint64_t register_mask, uint32_t copy_bytes);
/* Really tries each feature as this user. Gives 0, or the errno with which even the least fails. */
int perf_probe(uint32_t *features);
bool perf_is_denial(int errnum);
/* Why an open failed, and what to do. `point` is NULL for pgflt's own thread. */
NEW_ERROR struct error *perf_refusal(int errnum, const struct attach_point *point,
				     const struct trace *trace);
/* As many of these as the kernel puts in a call chain. */
uint32_t perf_frames_allowed(uint32_t wanted);
