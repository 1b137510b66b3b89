// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Hands each fault that passes the filter to pgflt, through a ring for each CPU. */
#include "capture/bpf/pairing.h"

/* Each CPU's ring in turn. With one writer a ring, it needs none of a BPF ring buffer's locking. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, uint32_t);
	__type(value, struct fault_record);
} cells SEC(".maps");

union stack {
	uint64_t ips[KERNEL_FRAMES + USER_FRAMES + 1];
	struct fault_record cells[(KERNEL_FRAMES + USER_FRAMES + 1) / FRAMES_PER_CELL];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, union stack);
} stacks SEC(".maps");

static __always_inline struct fault_record *cell_at(const struct moment *now, uint64_t position)
{
	uint32_t key = now->cpu * settings.ring_cells + (position & (settings.ring_cells - 1));

	return bpf_map_lookup_elem(&cells, &key);
}

static __always_inline uint64_t take_frames(const struct moment *now, uint64_t *ips, uint64_t most,
					    uint64_t flags)
{
	uint64_t wanted = settings.max_stack < most ? settings.max_stack : most;
	long bytes = bpf_get_stack(now->event, ips, wanted * sizeof(*ips), flags);
	uint64_t frames = (uint64_t)bytes / sizeof(*ips);

	barrier_var(frames);
	return frames <= most ? frames : 0;
}

/* Writes the stack after the record at `head`, and gives its cells; or -1 if they don't fit. */
static __always_inline long add_stack(const struct moment *now, struct fault_record *record,
				      uint64_t head, uint64_t room)
{
	union stack *stack = bpf_map_lookup_elem(&stacks, &(uint32_t){ 0 });

	if (!stack)
		return 0;

	uint64_t in_kernel = take_frames(now, stack->ips, KERNEL_FRAMES, 0);
	uint64_t depth =
		in_kernel + take_frames(now, stack->ips + in_kernel, USER_FRAMES, BPF_F_USER_STACK);
	uint64_t count = (depth + FRAMES_PER_CELL - 1) / FRAMES_PER_CELL;

	if (count >= room)
		return -1;
	record->kernel_depth = in_kernel;
	record->depth = depth;
	for (uint64_t i = 0; i < count && i < sizeof(*stack) / sizeof(*record); i++) {
		struct fault_record *cell = cell_at(now, head + 1 + i);

		if (!cell)
			return -1;
		*cell = stack->cells[i];
	}
	return count;
}

static __always_inline bool emit(const struct moment *now, const struct fault_record *fault,
				 bool with_stack)
{
	uint64_t head = now->share->head;
	uint64_t room = settings.ring_cells - (head - *(volatile uint64_t *)&now->share->tail);
	struct fault_record *record = cell_at(now, head);

	if (!record || !room)
		return false;
	*record = *fault;

	long stack_cells = with_stack ? add_stack(now, record, head, room) : 0;

	if (stack_cells < 0)
		return false;
	PUBLISH(now->share->head, head + 1 + stack_cells);
	return true;
}

#if SEES_PRESENCE
extern void *bpf_cast_to_kern_ctx(void *context) __ksym;
#endif

/* Since Linux 6.3, the kernel has looked the page up by the time that it runs a program. */
static __always_inline uint8_t presence(const struct moment *now)
{
#if SEES_PRESENCE
	struct bpf_perf_event_data_kern *inside = bpf_cast_to_kern_ctx(now->event);
	struct perf_sample_data *sample = inside->data;

	if (sample->sample_flags & PERF_SAMPLE_DATA_PAGE_SIZE)
		return sample->data_page_size ? RECORD_WAS_PRESENT : RECORD_WAS_ABSENT;
#endif
	return 0;
}

static __always_inline bool is_filtering(void)
{
	return settings.only_type || settings.min_duration_ns;
}

static __always_inline void describe(const struct moment *now, struct fault_record *fault)
{
	fault->ip = now->event->ip;
	fault->stack_pointer = now->event->sp;
	fault->flags = (IN_KERNEL_MODE(now->event) ? RECORD_KERNEL_MODE : 0) |
		       (now->is_completion ? 0 : presence(now));
}

/* Where every fault will pass, take its stack now: one that never completes needs it most. */
static __always_inline void opened(const struct moment *now, struct fault_record *fault)
{
	if (!settings.max_stack || is_filtering())
		return;
	fault->type = RECORD_ENTRY;
	fault->end_ns = fault->begin_ns;
	if (emit(now, fault, true))
		fault->flags |= RECORD_ENTRY_GIVEN;
}

static __always_inline void completed(const struct moment *now, struct fault_record *fault)
{
	uint64_t duration_ns = fault->begin_ns ? fault->end_ns - fault->begin_ns : 0;
	bool passes = (!settings.only_type || fault->type == settings.only_type) &&
		      duration_ns >= settings.min_duration_ns;

	if (!passes && duration_ns < NOTICEABLE_NS) {
		count_fault(&now->share->unlisted, fault);
		return;
	}
	if (!emit(now, fault, settings.max_stack && passes && !(fault->flags & RECORD_ENTRY_GIVEN)))
		now->share->lost += settings.period;
}

static __always_inline void abandoned(const struct moment *now, struct fault_record *fault)
{
	emit(now, fault, false);
}
