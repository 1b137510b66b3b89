/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "live/bpf/programs/pairing.h"

/* Each CPU's ring in turn. With one writer a ring, it needs none of a BPF ring buffer's locking. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, uint32_t);
	__type(value, struct fault_record);
} cells SEC(".maps");

static __always_inline struct fault_record *cell_at(const struct moment *now, uint64_t position)
{
	uint32_t key = now->cpu * settings.ring_cells + (position & (settings.ring_cells - 1));

	return bpf_map_lookup_elem(&cells, &key);
}
