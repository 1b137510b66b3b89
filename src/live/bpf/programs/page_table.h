/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walks the current thread's page table, which costs less than perf's page size and frame do. */
#pragma once

#include "live/bpf/programs/pairing.h"

struct page_survey survey SEC(".data.survey");

#if HAS_CASTS
extern void *bpf_rdonly_cast(const void *pointer, uint32_t type) __ksym;
#endif

/* 0 where nothing is mapped. Any struct would do for the cast, but each new one slows the load. */
static __always_inline uint64_t kernel_word(const void *at)
{
#if HAS_CASTS
	const struct mm_struct *around = bpf_rdonly_cast(
		(const char *)at - bpf_core_field_offset(struct mm_struct, task_size),
		bpf_core_type_id_kernel(struct mm_struct));

	return around->task_size;
#else
	uint64_t word;

	bpf_probe_read_kernel(&word, sizeof(word), at);
	return word;
#endif
}

#define BIT(number) (1ULL << (number))

#if defined(TARGET_x86_64)
#define FRAME_BITS (BIT(52) - BIT(12))
#define SPECIAL BIT(9)
#define IS_TABLE(entry) (((entry) & (BIT(7) | BIT(0))) == BIT(0))
/* Against speculation, the kernel inverts the frame of an entry that the processor won't use. */
#define HIDDEN_FRAME(entry) (~(entry))
#define CONTIGUOUS_SHIFT(entry, level, page_shift) 0
#elif defined(TARGET_aarch64)
#define FRAME_BITS (BIT(50) - BIT(12))
#define SPECIAL BIT(56)
#define IS_TABLE(entry) (((entry) & (BIT(1) | BIT(0))) == (BIT(1) | BIT(0)))
#define HIDDEN_FRAME(entry) (entry)
/* A run of entries with this hint is one page to the TLB. */
#define CONTIGUOUS_SHIFT(entry, level, page_shift) \
	(!((entry)&BIT(52)) || (level) > 1 ? 0     \
	 : (page_shift) == 12		   ? 4     \
	 : (page_shift) == 14 && !(level)  ? 7     \
					   : 5)
#endif

enum { MOST_LEVELS = 5, ENTRY_SHIFT = 3 };

static __always_inline uint64_t shift_at(uint64_t level, uint64_t page_shift)
{
	return page_shift + level * (page_shift - ENTRY_SHIFT);
}

static __always_inline uint64_t top_table_of(const struct mm_struct *mm)
{
	/* Read as a number, since the verifier allows no sums with a pointer. */
	return kernel_word((const char *)mm + bpf_core_field_offset(struct mm_struct, pgd));
}

static __always_inline uint64_t describe_leaf(uint64_t entry, uint64_t level, uint64_t address,
					      uint64_t page_shift)
{
	const bool is_valid = entry & BIT(0);
	const uint64_t shift = shift_at(level, page_shift), within = BIT(shift) - 1;

	if (!is_valid && !(entry & survey.layout.hidden_bit))
		return PAGE_KNOWN;

	uint64_t frame = ((is_valid ? entry : HIDDEN_FRAME(entry)) & FRAME_BITS & ~within) |
			 (address & within);

	return (frame & -BIT(page_shift)) | (shift + CONTIGUOUS_SHIFT(entry, level, page_shift)) |
	       PAGE_KNOWN | (entry & SPECIAL ? PAGE_SPECIAL : 0) | (is_valid ? 0 : PAGE_HIDDEN);
}

/* What is mapped at `address`, as enum page_state has it. Nothing is locked, as in perf's walk. */
static __always_inline uint64_t walk_page_table(const struct task_struct *task, uint64_t address,
						uint64_t page_shift)
{
	const struct page_table_layout *layout = &survey.layout;
	const struct mm_struct *mm = task->mm;
	uint64_t level = layout->levels;

	if (!level || !mm || address >= mm->task_size)
		return 0;

	uint64_t table = top_table_of(mm), entry = 0;

	for (unsigned step = 0; step < MOST_LEVELS; step++) {
		uint64_t index = address >> shift_at(--level, page_shift) &
				 (BIT(page_shift - ENTRY_SHIFT) - 1);

		entry = kernel_word((const void *)(table + (index << ENTRY_SHIFT)));
		if (!level || !IS_TABLE(entry))
			break;
		if ((entry & FRAME_BITS) >= layout->physical_end)
			return 0;
		table = layout->direct_map + (entry & FRAME_BITS);
	}
	return describe_leaf(entry, level, address, page_shift);
}

/* Runs on pgflt's own faults, before tracing begins. */
SEC("perf_event")
int pgflt_survey(struct bpf_perf_event_data *event)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct mm_struct *mm = task->mm;

	if (!settings.page_shift || !mm)
		return 0;

	uint64_t page = walk_page_table(task, survey.address, settings.page_shift);
	uint64_t frame = page & ~(uint64_t)PAGE_STATE_BITS;

	survey.top_table = top_table_of(mm);
	survey.page = page;
	survey.first_word = page & PAGE_SHIFT_BITS && frame < survey.layout.physical_end
				    ? kernel_word((const void *)(survey.layout.direct_map + frame))
				    : 0;
	survey.runs++;
	return 0;
}
