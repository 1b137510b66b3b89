// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Hands each fault that passes the filter to pgflt, through a ring for each CPU. */
#include "live/bpf/programs/stacks.h"

static __always_inline bool emit(const struct moment *now, const struct fault_record *fault,
				 bool with_stack)
{
	uint64_t head = now->share->head;
	uint64_t room = settings.ring_cells - (head - *(volatile uint64_t *)&now->share->tail);
	struct fault_record *record = cell_at(now, head);

	if (!record || !room)
		return false;
	*record = *fault;

	long stack_cells = with_stack ? add_stack(now, record, head + 1, room - 1) : 0;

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
	fault->ip = now->event->registers.ip;
	fault->stack_pointer = now->event->registers.sp;
	fault->flags = (IN_KERNEL_MODE(&now->event->registers) ? RECORD_KERNEL_MODE : 0) |
		       (now->type == RECORD_ENTRY ? presence(now) : 0);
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
