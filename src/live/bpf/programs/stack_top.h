/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies the top of the user stack. Only the cells that pgflt doesn't have go into the ring. */
#pragma once

#include "live/bpf/programs/ring.h"

/* The verifier checks a global function by itself, and not anew on each path that leads to it. */
#define VERIFIED_ONCE __attribute__((noinline))

enum { SMALLEST_PAGE = 4096, TOP_BYTES = TOP_CELLS * CELL_BYTES };

struct stack_top {
	/* Twice the room, since the verifier can't tell that two parts add up to one. */
	uint64_t read[2 * TOP_CELLS][WORDS_PER_CELL];
	uint64_t sent[TOP_CELLS][WORDS_PER_CELL]; /* By address, as pgflt keeps them too. */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct stack_top);
} stack_tops SEC(".maps");

/*
 * Gives how many cells it read. Either page may be missing: the first where the stack is growing,
 * which then reads as zeros, and the second at the stack's base.
 */
static __always_inline uint64_t read_top(struct stack_top *top, uint64_t from)
{
	uint64_t first = SMALLEST_PAGE - from % SMALLEST_PAGE;

	barrier_var(first);
	if (first >= TOP_BYTES)
		return bpf_probe_read_user(top->read, TOP_BYTES, (void *)from) ? 0 : TOP_CELLS;

	bool has_first = !bpf_probe_read_user(top->read, first, (void *)from);

	if (!bpf_probe_read_user((char *)top->read + first, (TOP_BYTES - first) % TOP_BYTES,
				 (void *)(from + first)))
		return TOP_CELLS;
	return has_first ? first / CELL_BYTES : 0;
}

/* In one word, as only a number may be returned. */
union top_summary {
	uint64_t word;
	struct {
		uint32_t changed_cells; /* A bit for each. */
		uint16_t added_cells;
		uint16_t read_cells;
	};
};

/* Writes the cells that changed at `position`. */
VERIFIED_ONCE uint64_t add_stack_top(uint32_t cpu, uint64_t position, uint64_t from)
{
	const struct moment now = { .cpu = cpu };
	struct stack_top *top = bpf_map_lookup_elem(&stack_tops, &(uint32_t){ 0 });
	uint64_t end = position;
	uint32_t changed = 0;

	/* Older kernels verify it even where nothing calls it. */
	if (!settings.register_mask || settings.stack_cells || !top)
		return 0;

	uint64_t read_cells = read_top(top, from);

	for (uint64_t i = 0; i < TOP_CELLS; i++) {
		const uint64_t *read = top->read[i];
		uint64_t *sent = top->sent[(from / CELL_BYTES + i) % TOP_CELLS];
		uint64_t difference = 0;

#pragma unroll
		for (unsigned word = 0; word < WORDS_PER_CELL; word++)
			difference |= read[word] ^ sent[word];
		if (!difference)
			continue;

		uint64_t *cell = (uint64_t *)cell_at(&now, end);

		if (!cell)
			break;
#pragma unroll
		for (unsigned word = 0; word < WORDS_PER_CELL; word++)
			cell[word] = sent[word] = read[word];
		changed |= 1U << i;
		end++;
	}
	return (union top_summary){ .changed_cells = changed,
				    .added_cells = end - position,
				    .read_cells = read_cells }
		.word;
}
