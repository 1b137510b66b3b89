/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few kernel types that the programs read. libbpf finds each field in the running kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

enum { BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PERCPU_ARRAY = 6 };
enum { BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4, BPF_MAP_TYPE_ARRAY_OF_MAPS = 12 };
enum { BPF_NOEXIST = 1, BPF_F_USER_STACK = 1 << 8, BPF_F_MMAPABLE = 1 << 10 };
enum { MAX_PID_NS_LEVEL = 32, PF_EXITING = 4 };
enum { PF_NOT_USER = 0x00200010 }; /* A kernel thread, or io_uring's worker. */
#define BPF_F_CURRENT_CPU 0xffffffffULL

#include <bpf/bpf_helpers.h>
/* It needs the helpers first. */
#include <bpf/bpf_core_read.h>

#define IS_32_BIT(registers) MODE_IS_32_BIT((registers)->MODE_REGISTER)

/* Their layout is part of each architecture's ABI. perf_register takes perf's numbers for them. */
#if defined(TARGET_x86_64)
struct registers {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
	uint64_t ip, cs, flags, sp, ss;
};

#define IN_KERNEL_MODE(registers) (!((registers)->cs & 3))
#define MODE_REGISTER cs
#define MODE_IS_32_BIT(mode) ((uint16_t)(mode) == 0x23)
/* Of a task's saved registers: the number of the system call that it is in, or a negative one. */
#define SYSCALL_OFFSET __builtin_offsetof(struct registers, orig_ax)

static __always_inline uint64_t stack_pointer_of(const struct registers *of)
{
	return of->sp;
}

static __always_inline uint64_t perf_register(const struct registers *of, unsigned number)
{
	const uint64_t *const places[] = { &of->ax,  &of->bx,  &of->cx,	 &of->dx,  &of->si,
					   &of->di,  &of->bp,  &of->sp,	 &of->ip,  [16] = &of->r8,
					   &of->r9,  &of->r10, &of->r11, &of->r12, &of->r13,
					   &of->r14, &of->r15 };

	return number < sizeof(places) / sizeof(*places) && places[number] ? *places[number] : 0;
}
#elif defined(TARGET_aarch64)
struct registers {
	uint64_t general[31], sp, ip, pstate;
};

#define IN_KERNEL_MODE(registers) (((registers)->pstate & 0xf) != 0)
#define MODE_REGISTER pstate
#define MODE_IS_32_BIT(mode) (((mode)&0x10) != 0)
#define SYSCALL_OFFSET (sizeof(struct registers) + sizeof(uint64_t))

enum { ARM32_SP = 13, ARM32_PC = 15, ARM64_SP = 31, ARM64_PC = 32 };

static __always_inline uint64_t stack_pointer_of(const struct registers *of)
{
	return IS_32_BIT(of) ? (uint32_t)of->general[ARM32_SP] : of->sp;
}

static __always_inline uint64_t perf_register(const struct registers *of, unsigned number)
{
	if (number == ARM64_PC || (number == ARM32_PC && IS_32_BIT(of)))
		return of->ip;
	return number == ARM64_SP ? stack_pointer_of(of) : of->general[number];
}
#endif

/* A program's argument. */
struct bpf_perf_event_data {
	struct registers registers;
	uint64_t sample_period;
	uint64_t addr;
};

/* Stores after everything before it. x86 keeps stores in order by itself. */
#if defined(TARGET_x86_64)
#define PUBLISH(place, value)                                      \
	do {                                                       \
		barrier();                                         \
		*(volatile __typeof__(place) *)&(place) = (value); \
		barrier();                                         \
	} while (0)
#else
#define PUBLISH(place, value) ((void)__sync_lock_test_and_set(&(place), (value)))
#endif

enum cgroup_subsys_id { perf_event_cgrp_id };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct rw_semaphore {
	struct {
		int64_t counter;
	} owner;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	unsigned long task_size;
	void *pgd;
};

/* The address of the last fault that ended in a signal. */
struct thread_struct {
#if defined(TARGET_x86_64)
	unsigned long cr2;
#define SIGNALLED_ADDRESS(task) ((task)->thread.cr2)
#elif defined(TARGET_aarch64)
	unsigned long fault_address;
#define SIGNALLED_ADDRESS(task) ((task)->thread.fault_address)
#endif
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_io_accounting {
	uint64_t read_bytes;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	unsigned int memcg_nr_pages_over_high;
	struct task_io_accounting ioac;
	struct sched_info sched_info;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	unsigned long nvcsw;
	unsigned long nivcsw;
	char comm[16];
	struct mm_struct *mm;
	struct thread_struct thread;
};

#pragma clang attribute pop
