/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writes a fault's stack into a CPU's ring, in the cells that shared.h describes. */
#pragma once

#include "live/bpf/programs/stack_top.h"

struct scratch {
	union {
		uint64_t ips[KERNEL_FRAMES + USER_FRAMES + 1];
		struct fault_record chain[(KERNEL_FRAMES + USER_FRAMES + 1) / WORDS_PER_CELL];
	};
	union {
		struct user_sample sample;
		struct fault_record sample_cells[sizeof(struct user_sample) / CELL_BYTES];
	};
	struct registers user;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline uint64_t most_frames(uint64_t room)
{
	uint64_t wanted = settings.max_stack;

	return wanted < room ? wanted : room;
}

static __always_inline uint64_t take_frames(const struct moment *now, uint64_t *ips, uint64_t most,
					    uint64_t flags)
{
	if (!settings.max_stack)
		return 0;

	long bytes = bpf_get_stack(now->event, ips, most_frames(most) * sizeof(*ips), flags);
	uint64_t frames = (uint64_t)bytes / sizeof(*ips);

	barrier_var(frames);
	return frames <= most ? frames : 0;
}

static __always_inline void put_cells(const struct moment *now, uint64_t position,
				      const struct fault_record *from, uint64_t count,
				      uint64_t most)
{
	for (uint64_t i = 0; i < count && i < most; i++) {
		struct fault_record *cell = cell_at(now, position + i);

		if (!cell)
			return;
		*cell = from[i];
	}
}

/* Such a function must give a number, so it gives 0. */
VERIFIED_ONCE int put_chain(uint32_t cpu, uint64_t position, uint64_t count)
{
	const struct moment now = { .cpu = cpu };
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &(uint32_t){ 0 });

	/* The verifier follows each turn of the loop, so it is told how few there can be. */
	if (scratch)
		put_cells(&now, position, scratch->chain, count,
			  cells_for_words(most_frames(KERNEL_FRAMES) + most_frames(USER_FRAMES)));
	return 0;
}

/* Stops at the first page that isn't there. Cells are aligned, so none straddles two pages. */
VERIFIED_ONCE uint64_t copy_user_stack(uint32_t cpu, uint64_t position, uint64_t from)
{
	const struct moment now = { .cpu = cpu };
	uint64_t count = 0;

	for (; count < settings.stack_cells; count++) {
		struct fault_record *cell = cell_at(&now, position + count);

		if (!cell ||
		    bpf_probe_read_user(cell, CELL_BYTES, (void *)(from + count * CELL_BYTES)))
			break;
	}
	return count;
}

/* Copies registers and stack, as frame pointers alone can mislead. Gives the cells used. */
static __always_inline uint64_t add_user_sample(const struct moment *now, struct scratch *scratch,
						uint64_t position)
{
	struct user_sample *sample = &scratch->sample;
	const struct registers *user = &scratch->user;
	uint64_t count = 0;

	if (IN_KERNEL_MODE(&now->event->registers))
		bpf_probe_read_kernel(&scratch->user, sizeof(*user),
				      (void *)bpf_task_pt_regs(now->task));
	else
		scratch->user = now->event->registers;
#pragma unroll
	for (unsigned number = 0; number < PERF_REGISTERS; number++)
		if (settings.register_mask >> number & 1)
			sample->registers[count++] = perf_register(user, number);

	uint64_t cells = user_sample_cells(count), top = stack_pointer_of(user);

	sample->is_32_bit = IS_32_BIT(user);
	sample->skipped_bytes = top % CELL_BYTES;
	top -= top % CELL_BYTES;

	uint64_t added;

	if (settings.stack_cells) {
		sample->stack_cells = added = copy_user_stack(now->cpu, position + cells, top);
	} else {
		union top_summary summary = { .word = add_stack_top(now->cpu, position + cells,
								    top) };

		sample->stack_cells = summary.read_cells;
		sample->changed_cells = summary.changed_cells;
		sample->first_cell = top / CELL_BYTES % TOP_CELLS;
		added = summary.added_cells;
	}
	put_cells(now, position, scratch->sample_cells, cells, sizeof(*sample) / CELL_BYTES);
	return cells + added;
}

/* Writes the stack at `position`, and gives its cells; or -1 if they might not fit in `room`. */
static __always_inline long add_stack(const struct moment *now, struct fault_record *record,
				      uint64_t position, uint64_t room)
{
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &(uint32_t){ 0 });

	if (!scratch)
		return 0;

	uint64_t in_kernel = take_frames(now, scratch->ips, KERNEL_FRAMES, 0);
	uint64_t in_user =
		take_frames(now, scratch->ips + in_kernel, USER_FRAMES, BPF_F_USER_STACK);
	uint64_t count = cells_for_words(in_kernel + in_user);

	if (count + sizeof(struct user_sample) / CELL_BYTES + (settings.stack_cells ?: TOP_CELLS) >
	    room)
		return settings.max_stack ? -1 : 0;
	record->kernel_depth = in_kernel;
	record->depth = in_kernel + in_user;
	if (settings.max_stack)
		put_chain(now->cpu, position, count);
	/* A kernel thread has no user frames, and no user registers. */
	if (!settings.register_mask ||
	    (settings.max_stack ? !in_user : now->task->flags & PF_NOT_USER))
		return count;
	record->flags |= RECORD_HAS_SAMPLE;
	return count + add_user_sample(now, scratch, position + count);
}
