// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Adds faults up in the kernel. pgflt swaps the two tables, and empties the one not in use. */
#include "capture/bpf/pairing.h"

/* Sizes, not types: the type information of an inner map has only declarations. */
struct table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct tally_key));
	__uint(value_size, sizeof(struct tally_value));
} first_table SEC(".maps"), second_table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__array(values, struct table);
} table_in_use SEC(".maps") = { .values = { &first_table } };

static __always_inline struct tally_value *tally_of(const struct moment *now,
						    const struct fault_record *fault)
{
	static const struct tally_value nothing;
	void *table = bpf_map_lookup_elem(&table_in_use, &(uint32_t){ 0 });
	struct tally_key key = { fault->cgroup_id,
				 { fault->command[0], fault->command[1] },
				 settings.by_process ? fault->pid : 0,
				 now->cpu };

	if (!table)
		return NULL;

	struct tally_value *tally = bpf_map_lookup_elem(table, &key);

	if (tally)
		return tally;
	bpf_map_update_elem(table, &key, &nothing, BPF_NOEXIST);
	return bpf_map_lookup_elem(table, &key);
}

static __always_inline void describe(const struct moment *now, struct fault_record *fault)
{
	const uint64_t *name = (const void *)now->task->group_leader->comm;

	fault->command[0] = name[0];
	fault->command[1] = name[1];
}

static __always_inline void opened(const struct moment *now, struct fault_record *fault)
{
}

static __always_inline void completed(const struct moment *now, struct fault_record *fault)
{
	struct tally_value *tally = tally_of(now, fault);

	if (tally)
		tally->pid = fault->pid;
	count_fault(tally ? &tally->counts : &now->share->unlisted, fault);
}

static __always_inline void abandoned(const struct moment *now, struct fault_record *fault)
{
	completed(now, fault);
}
