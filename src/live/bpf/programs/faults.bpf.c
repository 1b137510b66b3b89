// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Hands each fault that passes the filter to pgflt, through a ring for each CPU. */
#include "live/bpf/programs/delays.h"
#include "live/bpf/programs/page_table.h"
#include "live/bpf/programs/stacks.h"

static __always_inline bool emit(const struct moment *now, struct fault_record *fault,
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
	if (now->type == RECORD_ENTRY && fault->type == RECORD_ENTRY) {
		start_clock(fault);
		record->begin_ns = record->end_ns = fault->begin_ns;
	}
	PUBLISH(now->share->head, head + 1 + stack_cells);
	return true;
}

static __always_inline uint64_t page_at_fault(const struct moment *now)
{
	return settings.page_shift
		       ? walk_page_table(now->task, now->event->addr, settings.page_shift)
		       : 0;
}

static __always_inline uint16_t flags_before(uint64_t page)
{
	if (!(page & PAGE_SHIFT_BITS))
		return page & PAGE_KNOWN ? RECORD_WAS_ABSENT : 0;
	return RECORD_WAS_PRESENT | (page & PAGE_HIDDEN ? RECORD_WAS_HIDDEN : 0) |
	       (page & PAGE_SPECIAL ? RECORD_HAD_NO_FRAME : 0);
}

static __always_inline void describe_outcome(const struct moment *now, struct fault_record *fault)
{
	uint64_t page = page_at_fault(now);

	fault->page_shift = page & PAGE_SHIFT_BITS;
	fault->flags |= (page & PAGE_SPECIAL ? RECORD_HAS_NO_FRAME : 0) |
			((page ^ now->page_before) > PAGE_STATE_BITS ? 0 : RECORD_FRAME_KEPT);
}

static __always_inline bool is_filtering(void)
{
	return settings.only_type || settings.min_duration_ns;
}

static __always_inline void describe(const struct moment *now, struct fault_record *fault)
{
	fault->ip = now->event->registers.ip;
	fault->stack_pointer = stack_pointer_of(&now->event->registers);
	fault->page_before = now->type == RECORD_ENTRY ? page_at_fault(now) : 0;
	fault->page_shift = 0;
	fault->flags = (IN_KERNEL_MODE(&now->event->registers) ? RECORD_KERNEL_MODE : 0) |
		       flags_before(fault->page_before);
}

static __always_inline bool takes_stacks(void)
{
	return settings.max_stack || settings.register_mask;
}

/* Callers give way to faults, which keep half of the ring for themselves. */
static __always_inline bool is_crowded(const struct moment *now)
{
	if (now->share->head - *(volatile uint64_t *)&now->share->tail < settings.ring_cells / 2)
		return false;
	now->share->without_callers++;
	return true;
}

/* Where every fault will pass, take its stack now: one that never completes needs it most. */
static __always_inline void opened(const struct moment *now, struct fault_record *fault)
{
	fault->type = RECORD_ENTRY;
	if (takes_stacks() && !is_filtering() && (settings.max_stack || !is_crowded(now)) &&
	    emit(now, fault, true))
		fault->flags |= RECORD_ENTRY_GIVEN;
	else
		start_clock(fault);
}

static __always_inline void count_completion(const struct moment *now)
{
	if (settings.period > 1)
		now->share->counted[now->type]++;
}

static __always_inline void completed(const struct moment *now, struct fault_record *fault)
{
	uint64_t duration_ns = fault->begin_ns ? fault->end_ns - fault->begin_ns : 0;
	bool passes =
		(!settings.only_type || fault->type == settings.only_type) &&
		(duration_ns >= settings.min_duration_ns || fault_record_may_be_throttled(fault));

	if (!passes && !settings.lists_all && duration_ns < NOTICEABLE_NS) {
		count_fault(&now->share->unlisted, fault, settings.period);
		count_completion(now);
		return;
	}
	describe_outcome(now, fault);

	bool lacks_stack = settings.max_stack ? !(fault->flags & RECORD_ENTRY_GIVEN)
					      : takes_stacks() && is_filtering();

	if (emit(now, fault, passes && lacks_stack))
		count_completion(now);
	else
		now->share->lost++;
}

static __always_inline void abandoned(const struct moment *now, struct fault_record *fault)
{
	emit(now, fault, false);
}

static __always_inline void passed_over(const struct moment *now)
{
	if (process_of(now->task) != settings.own_pid)
		count_completion(now);
}
