/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs of hidden.bpf.c share with pgflt. */
#pragma once

#include <stdint.h>

/* How the programs tell a thread that is traced. */
enum hidden_scope {
	SCOPE_TASKS, /* It has a perf event whose config1 is the mark. */
	SCOPE_CGROUP, /* Its cgroup, or one above that, has the mark as its id. */
	SCOPE_MACHINE,
};

/* Where the kernel keeps what the programs read: see kernel_types.h. */
struct hidden_offsets {
	uint32_t task_minor;
	uint32_t task_major;
	uint32_t task_execs;
	uint32_t task_context; /* These four are for SCOPE_TASKS, */
	uint32_t context_generation;
	uint32_t context_events;
	int32_t entry_to_mark;
	uint32_t task_cgroups; /* and these six for SCOPE_CGROUP. */
	uint32_t perf_state;
	uint32_t state_parent;
	uint32_t state_cgroup;
	uint32_t cgroup_node;
	uint32_t node_id;
	uint32_t task_state; /* These are for wakes, */
	uint32_t task_stack;
	uint32_t call_number; /* In the registers that a thread entered the kernel with. */
	uint32_t task_id;
	uint32_t task_ids; /* and these for those in a pid namespace. */
	uint32_t ids_level;
	uint32_t ids_numbers;
	uint32_t namespace_inode;
};

struct hidden_settings {
	uint64_t mark;
	uint32_t scope; /* enum hidden_scope */
	uint32_t execs[2]; /* The calls that leave no stack behind, and so are told at entry too. */
	uint32_t pid_namespace; /* The inode of pgflt's, or 0 for the machine's own. */
	uint32_t with_wakes;
	struct hidden_offsets offsets;
};

/*
 * A call that has returned, or with no faults an exec that begins. With no `began_ns`, it has only
 * the counters, at the end of a call that was under way before the programs came.
 */
struct hidden_record {
	uint64_t began_ns;
	uint64_t minor_before; /* The thread's own counters at that time. */
	uint64_t major_before;
	uint64_t minor;
	uint64_t major;
	uint32_t number;
	uint32_t is_new_program; /* It was an exec, and succeeded. */
};
