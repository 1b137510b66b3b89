// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Adds faults up in the kernel. pgflt swaps the two tables, and empties the one not in use. */
#include "live/bpf/programs/delays.h"
#include "live/bpf/programs/page_table.h"

/* Sizes, not types: the type information of an inner map has only declarations. */
struct table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct counts_key));
	__uint(value_size, sizeof(struct counts_value));
} first_table SEC(".maps"), second_table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__array(values, struct table);
} table_in_use SEC(".maps") = { .values = { &first_table } };

static __always_inline void end_run(const struct moment *now, struct running_counts *running)
{
	void *table = bpf_map_lookup_elem(&table_in_use, &(uint32_t){ 0 });

	if (!table || !fault_counts_total(&running->value.counts))
		return;

	struct counts_value *listed = bpf_map_lookup_elem(table, &running->key);

	if (listed)
		fault_counts_add(&listed->counts, &running->value.counts);
	else if (bpf_map_update_elem(table, &running->key, &running->value, BPF_NOEXIST))
		fault_counts_add(&now->share->unlisted, &running->value.counts);
	running->value.counts = (struct fault_counts){ 0 };
}

static __always_inline void describe(const struct moment *now, struct fault_record *fault)
{
	const uint64_t *name = (const void *)now->task->group_leader->comm;

	fault->command[0] = name[0];
	fault->command[1] = name[1];
	fault->flags = IN_KERNEL_MODE(&now->event->registers) ? RECORD_KERNEL_MODE : 0;
}

static __always_inline void opened(const struct moment *now, struct fault_record *fault)
{
	start_clock(fault);
}

static __always_inline void count(const struct moment *now, const struct fault_record *fault)
{
	struct running_counts *running = &now->share->running[now->share->turn & 1];
	struct counts_key *key = &running->key;
	uint32_t pid = settings.by_process ? fault->pid : 0;

	if ((key->cgroup_id ^ fault->cgroup_id) | (key->command[0] ^ fault->command[0]) |
	    (key->command[1] ^ fault->command[1]) | (key->pid ^ pid)) {
		end_run(now, running);
		*key = (struct counts_key){
			fault->cgroup_id, { fault->command[0], fault->command[1] }, pid, now->cpu
		};
	}
	running->value.pid = fault->pid;
	count_fault(&running->value.counts, fault, 1);
}

/* pgflt finds the cause, and times a fault that may yet be throttled. */
static __always_inline void tell_of_end(const struct moment *now, struct fault_record *fault)
{
	uint64_t page = walk_page_table(now->task, fault->address, settings.page_shift);
	struct delay_record record;

	fault->page_shift = page & PAGE_SPECIAL ? 0 : page & PAGE_SHIFT_BITS;
	__builtin_memset(&record, 0, SIZE_UP_TO(fault));
	record.thread = now->thread;
	record.type = DELAY_END;
	record.fault_began_ns = fault->begin_ns;
	record.fault = *fault;
	if (put_record(now->event, &record, SIZE_UP_TO(fault) + sizeof(*fault)) &&
	    fault_record_may_be_throttled(fault))
		fault->flags |= RECORD_UNTIMED;
}

static __always_inline void completed(const struct moment *now, struct fault_record *fault)
{
	if (settings.with_causes && is_timed(fault) &&
	    (fault->end_ns - fault->begin_ns >= SLOW_FAULT_NS || now->has_delays ||
	     fault_record_may_be_throttled(fault)))
		tell_of_end(now, fault);
	count(now, fault);
}

static __always_inline void abandoned(const struct moment *now, struct fault_record *fault)
{
	count(now, fault);
}

static __always_inline void passed_over(const struct moment *now)
{
	struct fault_record untimed = { .type = now->type };

	if (identify(now, &untimed))
		count(now, &untimed);
}
