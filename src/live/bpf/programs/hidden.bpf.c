// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Finds the faults that raise no event: what a thread's counters gain during a system call, less
 * the completions that were seen meanwhile. As it knows who is traced, it also tells perf's engine
 * of the wakes that its own events miss.
 */
#include "live/bpf/programs/hidden_shared.h"
#include "live/bpf/programs/kernel.h"

enum { BPF_MAP_TYPE_TASK_STORAGE = 29 };
enum { BPF_F_NO_PREALLOC = 1, BPF_LOCAL_STORAGE_GET_F_CREATE = 1 };

/* A thread's newest events come first, and pgflt has a few dozen at most on each CPU. */
enum { EVENTS_SEARCHED = 128, CGROUP_LEVELS = 32 };
enum { TASK_UNINTERRUPTIBLE = 2 };

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct hidden_settings hidden_settings SEC(".rodata.hidden");

struct caller {
	struct hidden_record
		call; /* Its began_ns is 0 outside one, and its faults are those seen. */
	uint64_t execs; /* How many came before that call. */
	uint64_t counted; /* The sum of the counters at the last completion. */
	uint64_t context; /* The perf events that were last searched in vain, */
	uint64_t generation; /* as they were then. */
	bool is_marked;
	bool has_called;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct caller);
} callers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} hidden_output SEC(".maps"), wake_output SEC(".maps");

/* How far into its kernel stack a thread's registers are saved, or 0 until a call shows it. */
uint64_t registers_in_stack;

/* The verifier knows the offset, and so what is there. */
#define MEMBER(type, of, member) (*(type *)((char *)(of) + hidden_settings.offsets.member))
#define POINTER(of, member) MEMBER(void *, of, member)
#define WORD(of, member) MEMBER(uint64_t, of, member)

static __always_inline uint64_t word_at(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* Only the current task is typed, and so can be read without a helper. */
static __always_inline void *pointer_at(void *of, uint32_t offset, bool is_typed)
{
	if (!of)
		return NULL;
	return is_typed ? *(void **)((char *)of + offset) : (void *)word_at((uint64_t)of + offset);
}

/* So a thread is traced here exactly if its faults are, however it came by its events. */
static __always_inline bool has_marked_event(void *context)
{
	uint64_t head = (uint64_t)context + hidden_settings.offsets.context_events;
	uint64_t entry = head;

#pragma clang loop unroll(disable)
	for (uint32_t i = 0; i < EVENTS_SEARCHED; i++) {
		entry = word_at(entry);
		if (entry == head)
			break;
		if (word_at(entry + hidden_settings.offsets.entry_to_mark) == hidden_settings.mark)
			return true;
	}
	return false;
}

static __always_inline bool is_in_scope(void *task, bool is_typed)
{
	const volatile struct hidden_offsets *offsets = &hidden_settings.offsets;

	if (hidden_settings.scope == SCOPE_MACHINE)
		return true;

	void *cgroups = pointer_at(task, offsets->task_cgroups, is_typed);
	void *state = pointer_at(cgroups, offsets->perf_state, is_typed);

#pragma clang loop unroll(disable)
	for (uint32_t level = 0; state && level < CGROUP_LEVELS; level++) {
		void *cgroup = pointer_at(state, offsets->state_cgroup, is_typed);
		void *node = pointer_at(cgroup, offsets->cgroup_node, is_typed);

		if ((uint64_t)pointer_at(node, offsets->node_id, is_typed) == hidden_settings.mark)
			return true;
		state = pointer_at(state, offsets->state_parent, is_typed);
	}
	return false;
}

static __always_inline struct caller *caller_of(struct task_struct *task, bool creates)
{
	return bpf_task_storage_get(&callers, task, NULL,
				    creates ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

static __always_inline void enter(void *arguments, struct task_struct *task, struct caller *caller)
{
	uint32_t number = ((uint64_t *)arguments)[1];

	caller->call = (struct hidden_record){ .began_ns = bpf_ktime_get_ns(),
					       .minor_before = WORD(task, task_minor),
					       .major_before = WORD(task, task_major),
					       .number = number };
	if (hidden_settings.with_wakes && !registers_in_stack)
		registers_in_stack = ((uint64_t *)arguments)[0] -
				     word_at((uint64_t)task + hidden_settings.offsets.task_stack);
	caller->has_called = true;
	caller->execs = WORD(task, task_execs);
	if (number == hidden_settings.execs[0] || number == hidden_settings.execs[1])
		bpf_perf_event_output(arguments, &hidden_output, BPF_F_CURRENT_CPU, &caller->call,
				      sizeof(caller->call));
}

static __always_inline void leave(void *arguments, struct task_struct *task, struct caller *caller)
{
	struct hidden_record *call = &caller->call;

	if (!call->began_ns) {
		*call = (struct hidden_record){ .minor_before = WORD(task, task_minor),
						.major_before = WORD(task, task_major) };
		/* A new thread returns from its parent's call, and has no faults yet to speak of.
		 */
		if (!caller->has_called && call->minor_before + call->major_before > 1)
			bpf_perf_event_output(arguments, &hidden_output, BPF_F_CURRENT_CPU, call,
					      sizeof(*call));
		caller->has_called = true;
		return;
	}
	call->minor = WORD(task, task_minor) - call->minor_before - call->minor;
	call->major = WORD(task, task_major) - call->major_before - call->major;
	if (call->minor || call->major) {
		call->is_new_program = WORD(task, task_execs) != caller->execs;
		bpf_perf_event_output(arguments, &hidden_output, BPF_F_CURRENT_CPU, call,
				      sizeof(*call));
	}
	call->began_ns = 0;
}

/* NULL unless it is traced. */
static __always_inline struct caller *marked_caller(struct task_struct *task)
{
	void *context = POINTER(task, task_context);
	struct caller *caller = context ? caller_of(task, true) : NULL;

	if (!caller || caller->is_marked)
		return caller;

	uint64_t generation = WORD(context, context_generation);

	if (caller->context == (uint64_t)context && caller->generation == generation)
		return NULL;
	caller->context = (uint64_t)context;
	caller->generation = generation;
	if (!has_marked_event(context))
		return NULL;
	caller->is_marked = true;
	return caller;
}

SEC("raw_tp/sys_enter")
int pgflt_task_enter(void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = marked_caller(task);

	if (caller)
		enter(arguments, task, caller);
	return 0;
}

SEC("raw_tp/sys_exit")
int pgflt_task_exit(void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = marked_caller(task);

	if (caller)
		leave(arguments, task, caller);
	return 0;
}

SEC("raw_tp/sys_enter")
int pgflt_wide_enter(void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_traced = is_in_scope(task, true);
	struct caller *caller = caller_of(task, is_traced);

	if (caller && is_traced)
		enter(arguments, task, caller);
	else if (caller)
		caller->call.began_ns = 0;
	return 0;
}

SEC("raw_tp/sys_exit")
int pgflt_wide_exit(void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = is_in_scope(task, true) ? caller_of(task, true) : NULL;

	if (caller)
		leave(arguments, task, caller);
	return 0;
}

/* A fault sleeps uninterruptibly, or else outside any system call. */
static __always_inline bool may_be_in_fault(uint64_t task)
{
	const volatile struct hidden_offsets *offsets = &hidden_settings.offsets;

	if (word_at(task + offsets->task_state) & TASK_UNINTERRUPTIBLE)
		return true;
	return registers_in_stack &&
	       (int32_t)word_at(word_at(task + offsets->task_stack) + registers_in_stack +
				offsets->call_number) == -1;
}

/* The thread's number in pgflt's pid namespace, or 0 if it has none there. */
static __always_inline uint32_t local_id(uint64_t task)
{
	const volatile struct hidden_offsets *offsets = &hidden_settings.offsets;

	if (!hidden_settings.pid_namespace)
		return word_at(task + offsets->task_id);

	uint64_t ids = word_at(task + offsets->task_ids);
	uint32_t deepest = word_at(ids + offsets->ids_level);

#pragma clang loop unroll(disable)
	for (uint32_t level = 1; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		/* Each level has two words: a number, and its namespace. */
		uint64_t number = ids + offsets->ids_numbers + level * 2 * sizeof(uint64_t);
		uint64_t namespace = word_at(number + sizeof(uint64_t));

		if ((uint32_t)word_at(namespace + offsets->namespace_inode) ==
		    hidden_settings.pid_namespace)
			return word_at(number);
	}
	return 0;
}

SEC("raw_tp/sched_waking")
int pgflt_any_wake(void *arguments)
{
	uint64_t task = ((uint64_t *)arguments)[0];
	bool is_traced;

	if (hidden_settings.scope == SCOPE_TASKS) {
		void *context = (void *)word_at(task + hidden_settings.offsets.task_context);

		is_traced = context && may_be_in_fault(task) && has_marked_event(context);
	} else {
		is_traced = may_be_in_fault(task) && is_in_scope((void *)task, false);
	}
	if (!is_traced)
		return 0;

	uint32_t thread = local_id(task);

	bpf_perf_event_output(arguments, &wake_output, BPF_F_CURRENT_CPU, &thread, sizeof(thread));
	return 0;
}

/* For faults in kernel mode. A thread that got its events twice runs this twice for each. */
static __always_inline int see_completion(bool is_major)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = caller_of(task, false);
	uint64_t counted = WORD(task, task_minor) + WORD(task, task_major);

	if (!caller || caller->counted == counted)
		return 0;
	caller->counted = counted;
	caller->call.minor += !is_major;
	caller->call.major += is_major;
	return 0;
}

SEC("perf_event")
int pgflt_seen_minor(void *event)
{
	return see_completion(false);
}

SEC("perf_event")
int pgflt_seen_major(void *event)
{
	return see_completion(true);
}
