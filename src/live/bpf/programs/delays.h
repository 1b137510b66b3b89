/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells what befalls a thread while it has a slot. These programs run for every task, and return at
 * once for the others. They may be preempted, so they leave the CPUs' shares and rings alone.
 * live/bpf/delays.c lists their tracepoints.
 */
#pragma once

#include "live/bpf/programs/pairing.h"

enum { CONTENDS_TO_READ = 1 << 1, CONTENDS_TO_WRITE = 1 << 2, CONTENDS_FOR_MUTEX = 1 << 5 };
enum { OWNED_BY_READERS = 1, OWNER_FLAGS = 7 };

#define SIZE_UP_TO(member) __builtin_offsetof(struct delay_record, member)

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} delays SEC(".maps");

struct tracepoint {
	uint64_t arguments[4];
};

struct watched_thread {
	struct open_bucket *bucket;
	uint64_t slot;
	struct watch *watch;
};

static __always_inline uint32_t thread_of(uint64_t task)
{
	return BPF_CORE_READ((struct task_struct *)task, pid);
}

static __always_inline bool find_watched(uint32_t thread, struct watched_thread *found)
{
	/* Every idle task has 0, which also marks a free slot. */
	if (!thread)
		return false;
	found->bucket = bpf_map_lookup_elem(&open_faults, &(uint32_t){ thread % OPEN_BUCKETS });
	if (!found->bucket)
		return false;
	found->slot = find_slot(found->bucket, thread);
	if (found->slot >= BUCKET_SLOTS)
		return false;
	found->watch = &found->bucket->watches[found->slot];
	return true;
}

static __always_inline void begin_record(const struct watched_thread *of, uint32_t thread,
					 enum delay_type type, struct delay_record *record)
{
	const struct fault_record *fault = &of->bucket->slots[of->slot];

	*record = (struct delay_record){ thread, fault->tid, type,
					 .fault_began_ns = fault->begin_ns };
	of->watch->has_delays = true;
}

static __always_inline bool put_record(void *context, struct delay_record *record, uint64_t size)
{
	return !bpf_perf_event_output(context, &delays, BPF_F_CURRENT_CPU, record, size);
}

static __always_inline void put_with_stack(void *context, struct delay_record *record)
{
	uint64_t bytes = bpf_get_stack(context, record->ips, sizeof(record->ips), 0);

	barrier_var(bytes);
	if (bytes > sizeof(record->ips))
		bytes = 0;
	record->depth = bytes / sizeof(*record->ips);
	put_record(context, record, SIZE_UP_TO(ips) + bytes);
}

/* The low half, which is all that matters of those that are read. */
static __always_inline int32_t saved_register(struct task_struct *task, uint64_t offset)
{
	int32_t value;

	bpf_probe_read_kernel(&value, sizeof(value), (char *)bpf_task_pt_regs(task) + offset);
	return value;
}

static __always_inline int32_t syscall_of(struct task_struct *task)
{
	return saved_register(task, SYSCALL_OFFSET);
}

/* A fault in user mode may have ended in a signal, and the way back ends with no event. */
static __always_inline bool has_moved_on(const struct watched_thread *of, struct task_struct *task)
{
	return !(of->bucket->slots[of->slot].flags & RECORD_KERNEL_MODE) &&
	       (syscall_of(task) >= 0 || task->flags & PF_EXITING);
}

/* Linux 5.19 added the tracepoint that says which lock it is. Most waits are for mmap_lock. */
static __always_inline uint64_t owner_of_lock(const struct watch *watch, struct task_struct *task)
{
	uint64_t owner = 0;

	if (watch->owner_at)
		bpf_probe_read_kernel(&owner, sizeof(owner), (void *)watch->owner_at);
	else
		owner = BPF_CORE_READ(task, mm, mmap_lock.owner.counter);
	/* That is only the last of them, which may have given the lock up. */
	return !watch->is_mutex && owner & OWNED_BY_READERS ? 0 : owner & ~(uint64_t)OWNER_FLAGS;
}

static __always_inline uint64_t run_delay_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay)
		       ? BPF_CORE_READ(task, sched_info.run_delay)
		       : 0;
}

static __always_inline void switch_out(struct tracepoint *context, struct task_struct *task,
				       struct delay_record *record)
{
	const bool is_preempted = (uint8_t)context->arguments[0] || !task->__state;
	struct watched_thread found;

	if (!find_watched(task->pid, &found))
		return;
	if (has_moved_on(&found, task)) {
		if (found.watch->is_over)
			free_slot(found.bucket, found.slot);
		return;
	}
	found.watch->owner = owner_of_lock(found.watch, task);
	found.watch->run_delay = run_delay_of(task);
	found.watch->is_off_cpu = true;
	begin_record(&found, task->pid, is_preempted ? DELAY_PREEMPTION : DELAY_SLEEP, record);
	put_with_stack(context, record);
}

SEC("raw_tp")
int pgflt_switch(struct tracepoint *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const uint32_t next = thread_of(context->arguments[2]);
	struct watched_thread found;
	struct delay_record record;

	switch_out(context, task, &record);
	if (!find_watched(next, &found) || !found.watch->is_off_cpu)
		return 0;
	found.watch->is_off_cpu = false;
	begin_record(&found, next, DELAY_RESUMPTION, &record);
	/* Before it runs, that grows only if the thread is moved from another CPU's queue. */
	record.cpu_was_idle =
		!task->pid &&
		run_delay_of((struct task_struct *)context->arguments[2]) - found.watch->run_delay <
			SLOW_FAULT_NS;
	put_record(context, &record, SIZE_UP_TO(ips));
	return 0;
}

/* Whoever owned the lock as the wait began, and now ends it, held it throughout. */
SEC("raw_tp")
int pgflt_waking(struct tracepoint *context)
{
	const uint32_t thread = thread_of(context->arguments[0]);
	struct task_struct *waker = bpf_get_current_task_btf();
	struct watched_thread found;
	struct delay_record record;

	if (!find_watched(thread, &found))
		return 0;
	begin_record(&found, thread, DELAY_WAKE, &record);
	if (found.watch->owner == bpf_get_current_task()) {
		record.holder = settings.pid_namespace ? local_id(waker) : waker->pid;
		bpf_get_current_comm(record.holder_comm, sizeof(record.holder_comm));
		record.holder_call = !(waker->flags & PF_NOT_USER) ? syscall_of(waker) : -1;
		record.holder_is_32_bit = MODE_IS_32_BIT(
			saved_register(waker, __builtin_offsetof(struct registers, MODE_REGISTER)));
	}
	put_record(context, &record, SIZE_UP_TO(holder_is_32_bit) + sizeof(bool));
	return 0;
}

/* A mutex begins with its owner, and a read-write semaphore has it second. */
SEC("raw_tp")
int pgflt_contention(struct tracepoint *context)
{
	const uint32_t flags = context->arguments[1];
	const bool is_semaphore = flags == CONTENDS_TO_READ || flags == CONTENDS_TO_WRITE;
	struct watched_thread found;

	if ((!is_semaphore && !(flags & CONTENDS_FOR_MUTEX)) ||
	    !find_watched(bpf_get_current_pid_tgid(), &found))
		return 0;
	found.watch->owner_at = context->arguments[0] + (is_semaphore ? sizeof(uint64_t) : 0);
	found.watch->is_mutex = !is_semaphore;
	return 0;
}

static __always_inline int change_work(struct tracepoint *context, enum work work)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread found;
	struct delay_record record;

	if (!find_watched(task->pid, &found) || has_moved_on(&found, task))
		return 0;
	begin_record(&found, task->pid, DELAY_WORK, &record);
	record.work = work;
	if (work == WORK_CGROUP_RECLAIM)
		put_with_stack(context, &record);
	else
		put_record(context, &record, SIZE_UP_TO(ips));
	return 0;
}

SEC("raw_tp")
int pgflt_worked(struct tracepoint *context)
{
	return change_work(context, WORK_NONE);
}

SEC("raw_tp")
int pgflt_limit(struct tracepoint *context)
{
	return change_work(context, WORK_CGROUP_RECLAIM);
}

SEC("raw_tp")
int pgflt_reclaim(struct tracepoint *context)
{
	return change_work(context, WORK_RECLAIM);
}

SEC("raw_tp")
int pgflt_compaction(struct tracepoint *context)
{
	return change_work(context, WORK_COMPACTION);
}
