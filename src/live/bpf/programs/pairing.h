/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Joins each fault's entry to its completion. The includer defines the five functions below. */
#pragma once

#include "live/bpf/programs/kernel.h"
#include "live/bpf/programs/shared.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings SEC(".rodata.settings");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, uint32_t);
	__type(value, struct cpu_share);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, OPEN_BUCKETS);
	__type(key, uint32_t);
	__type(value, struct open_bucket);
} open_faults SEC(".maps");

/* One run of a program. */
struct moment {
	struct bpf_perf_event_data *event;
	enum record_type type; /* Which program it is. */
	struct task_struct *task;
	struct cpu_share *share;
	uint32_t cpu;
	uint32_t thread;
	uint64_t page_before; /* These two are of the fault that is being closed. */
	bool has_delays;
};

/* Adds what is known as a fault begins. */
static __always_inline void describe(const struct moment *now, struct fault_record *fault);
/* Calls start_clock, after any work that shouldn't count as the fault's. */
static __always_inline void opened(const struct moment *now, struct fault_record *fault);
static __always_inline void completed(const struct moment *now, struct fault_record *fault);
static __always_inline void abandoned(const struct moment *now, struct fault_record *fault);
/* A completion of a fault that the period passes over. */
static __always_inline void passed_over(const struct moment *now);

/* The task's number in pgflt's pid namespace, or 0 if it has none there. */
static __always_inline uint32_t local_id(struct task_struct *task)
{
	struct pid *pid = task->thread_pid;
	uint32_t deepest = BPF_CORE_READ(pid, level);
	char *numbers = (char *)pid + bpf_core_field_offset(struct pid, numbers);

	for (uint32_t level = 1; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* In the hierarchy that perf events use, which is version 1's where that is mounted. */
static __always_inline uint64_t cgroup_of(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		return 0;

	uint64_t offset = bpf_core_field_offset(struct css_set, subsys) +
			  bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id) * 8;

	/* Newer clang would fold the array's offset into the load, and libbpf refuse its size. */
	barrier_var(offset);
	return (*(struct cgroup_subsys_state **)((char *)task->cgroups + offset))->cgroup->kn->id;
}

/* That is five loads, each waiting for the last, and a thread's faults come in runs. */
static __always_inline uint64_t cached_cgroup_of(const struct moment *now)
{
	struct cpu_share *share = now->share;
	uint64_t cgroups = (uint64_t)now->task->cgroups;

	if (share->thread != now->thread || share->cgroups != cgroups) {
		share->thread = now->thread;
		share->cgroups = cgroups;
		share->cgroup_id = cgroup_of(now->task);
	}
	return share->cgroup_id;
}

/* A thread that starts during an attach may get each event twice, and so run the program twice. */
static __always_inline bool is_echo(const struct moment *now, struct sighting_mark *last)
{
	struct bpf_perf_event_data_kern *inside = (void *)now->event;
	struct sighting_mark mark = { (uint64_t)BPF_CORE_READ(inside, event), now->event->addr,
				      now->thread, now->task->nvcsw + now->task->nivcsw };

	if (last->event != mark.event && last->address == mark.address &&
	    last->thread == mark.thread && last->switches == mark.switches)
		return true;
	*last = mark;
	return false;
}

/* The thread's bucket, or NULL if this run is to do nothing. */
static __always_inline struct open_bucket *arrive(struct moment *now)
{
	uint32_t key = bpf_get_smp_processor_id();

	now->cpu = key;
	now->share = bpf_map_lookup_elem(&cpus, &key);
	if (!now->share)
		return NULL;
	now->share->completions += now->type != RECORD_ENTRY;
	now->task = bpf_get_current_task_btf();
	now->thread = now->task->pid;
	if (!now->share->active ||
	    (now->share->may_echo && is_echo(now, &now->share->last[now->type])))
		return NULL;
	key = now->thread % OPEN_BUCKETS;
	return bpf_map_lookup_elem(&open_faults, &key);
}

/* One fault of each period, from a place chosen by chance, to keep out of step with any loop. */
static __always_inline bool is_sampled(const struct moment *now)
{
	struct cpu_share *share = now->share;

	if (settings.period == 1)
		return true;
	share->skipped += settings.stride;
	if (share->skipped <= share->due)
		return false;
	share->skipped -= settings.period;
	share->due = bpf_get_prandom_u32() % settings.period;
	return true;
}

static __always_inline uint32_t process_of(struct task_struct *task)
{
	return settings.pid_namespace ? local_id(task->group_leader) : task->tgid;
}

/* False for pgflt's own faults, since reporting them would cause more. */
static __always_inline bool identify(const struct moment *now, struct fault_record *fault)
{
	fault->pid = process_of(now->task);
	fault->tid = settings.pid_namespace ? local_id(now->task) : now->thread;
	fault->cpu = now->cpu;
	fault->address = now->event->addr;
	fault->cgroup_id = cached_cgroup_of(now);
	describe(now, fault);
	return fault->pid != settings.own_pid;
}

/* These two give BUCKET_SLOTS for none. Hiding the number keeps the verifier's paths few. */
static __always_inline uint64_t find_slot(const struct open_bucket *bucket, uint32_t thread)
{
	uint64_t slot = 0;

	while (slot < BUCKET_SLOTS && bucket->owners[slot] != thread)
		slot++;
	barrier_var(slot);
	return slot;
}

static __always_inline uint64_t claim_slot(struct open_bucket *bucket, uint32_t thread)
{
	uint64_t slot = 0;

	while (slot < BUCKET_SLOTS && __sync_val_compare_and_swap(&bucket->owners[slot], 0, thread))
		slot++;
	barrier_var(slot);
	return slot;
}

static __always_inline void free_slot(struct open_bucket *bucket, uint64_t slot)
{
	PUBLISH(bucket->slots[slot].begin_ns, 0);
	PUBLISH(bucket->owners[slot], 0);
}

static __always_inline void start_clock(struct fault_record *fault)
{
	PUBLISH(fault->begin_ns, bpf_ktime_get_ns());
}

/* The mark comes before the time, so pgflt never waits for a fault that is then found short. */
static __always_inline void close_fault(struct fault_record *fault, enum record_type type)
{
	fault->flags |= RECORD_CLOSING;
	fault->end_ns = bpf_ktime_get_ns();
	fault->type = type;
}

static __always_inline bool is_over(const struct open_bucket *bucket, uint64_t slot)
{
	return settings.with_causes && bucket->watches[slot].is_over;
}

static __always_inline void abandon(const struct moment *now, struct open_bucket *bucket,
				    uint64_t slot)
{
	if (!is_over(bucket, slot)) {
		close_fault(&bucket->slots[slot], RECORD_UNFINISHED);
		abandoned(now, &bucket->slots[slot]);
	}
	free_slot(bucket, slot);
}

static __always_inline uint64_t bytes_read(const struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes) ? task->ioac.read_bytes : 0;
}

/* The kernel notes what it charged beyond memory.high, and makes the thread pay as it returns. */
static __always_inline void close_watch(struct moment *now, const struct watch *watch,
					struct fault_record *fault)
{
	const struct task_struct *task = now->task;

	now->has_delays = watch->has_delays;
	if (bytes_read(task) != watch->read_bytes)
		fault->flags |= RECORD_READING;
	if (bpf_core_field_exists(task->memcg_nr_pages_over_high) && task->memcg_nr_pages_over_high)
		fault->flags |= RECORD_OVER_HIGH;
}

/* Every program gives 0, so that perf writes no sample. */
SEC("perf_event")
int pgflt_entry(struct bpf_perf_event_data *event)
{
	struct moment now = { event, RECORD_ENTRY };
	struct open_bucket *bucket = arrive(&now);

	if (!bucket)
		return 0;

	uint64_t slot = find_slot(bucket, now.thread);

	if (slot < BUCKET_SLOTS)
		abandon(&now, bucket, slot);
	if (!is_sampled(&now))
		return 0;
	slot = claim_slot(bucket, now.thread);
	if (slot >= BUCKET_SLOTS)
		return 0;

	struct fault_record *fault = &bucket->slots[slot];

	if (settings.with_causes)
		bucket->watches[slot] = (struct watch){ bytes_read(now.task) };
	if (!identify(&now, fault)) {
		free_slot(bucket, slot);
		return 0;
	}
	if (settings.stride > 1 && SIGNALLED_ADDRESS(now.task) == fault->address)
		fault->flags |= RECORD_WAS_SIGNALLED;
	opened(&now, fault);
	return 0;
}

/*
 * With a stride, most entries run no program, and so don't end the fault that a thread left open.
 * A signal's handler often mends the mapping, and the same address then faults again.
 */
static __always_inline bool completes(const struct moment *now, struct fault_record *fault)
{
	if (fault->address != now->event->addr)
		return false;
	if (settings.stride == 1 || SIGNALLED_ADDRESS(now->task) != fault->address)
		return true;
	fault->flags |= RECORD_UNTIMED;
	return fault->flags & RECORD_WAS_SIGNALLED;
}

/* It began before tracing did, or found its bucket full, or entries aren't traced. */
static __always_inline bool complete_alone(const struct moment *now, struct fault_record *fault)
{
	if (settings.paired ? settings.period > 1 : !is_sampled(now)) {
		passed_over(now);
		return false;
	}
	*fault = (struct fault_record){ 0 };
	if (!identify(now, fault))
		return false;
	close_fault(fault, now->type);
	return true;
}

static __always_inline int complete(struct bpf_perf_event_data *event, enum record_type type)
{
	struct moment now = { event, type };
	struct open_bucket *bucket = arrive(&now);

	if (!bucket)
		return 0;

	uint64_t slot = settings.paired ? find_slot(bucket, now.thread) : BUCKET_SLOTS;
	struct fault_record fault;

	if (slot < BUCKET_SLOTS && !is_over(bucket, slot) &&
	    completes(&now, &bucket->slots[slot])) {
		now.page_before = bucket->slots[slot].page_before;
		close_fault(&bucket->slots[slot], type);
		fault = bucket->slots[slot];
		if (settings.with_causes)
			close_watch(&now, &bucket->watches[slot], &fault);
	} else {
		if (slot < BUCKET_SLOTS && settings.stride > 1)
			abandon(&now, bucket, slot);
		if (!complete_alone(&now, &fault))
			return 0;
		slot = BUCKET_SLOTS;
	}
	/* In one place, since each copy of it slows the load. */
	completed(&now, &fault);
	barrier_var(slot);
	if (slot >= BUCKET_SLOTS)
		return 0;
	if (!fault_record_may_be_throttled(&fault)) {
		free_slot(bucket, slot);
		return 0;
	}
	bucket->watches[slot].is_over = true;
	PUBLISH(bucket->slots[slot].begin_ns, 0);
	return 0;
}

SEC("perf_event")
int pgflt_minor(struct bpf_perf_event_data *event)
{
	return complete(event, RECORD_MINOR);
}

SEC("perf_event")
int pgflt_major(struct bpf_perf_event_data *event)
{
	return complete(event, RECORD_MAJOR);
}

static __always_inline bool is_timed(const struct fault_record *fault)
{
	return fault->begin_ns && !(fault->flags & RECORD_UNTIMED);
}

/* A completed fault adds `weight` to its type. Its time stands for a whole period's. */
static __always_inline void count_fault(struct fault_counts *counts,
					const struct fault_record *fault, uint32_t weight)
{
	if (fault->type == RECORD_UNFINISHED) {
		counts->by_type[FAULT_UNFINISHED] += settings.period;
		return;
	}
	if (fault->type == RECORD_MAJOR)
		counts->by_type[FAULT_MAJOR] += weight;
	else
		counts->by_type[FAULT_MINOR] += weight;
	if (is_timed(fault))
		fault_counts_time(counts, fault->end_ns - fault->begin_ns, settings.period);
}
