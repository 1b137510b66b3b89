#include "cmd/prefetch/sweeps.h"

#include "base/kernel_release.h"

enum {
	/* Fewer steps than this line up by chance in the code of a large program. */
	FEWEST_STEPS = 4,
	/* Read-ahead makes each batch of folios up to this many times the size of the last. */
	FOLIO_GROWTH = 4,
};

struct rules {
	uint64_t window;
	uint64_t largest_folio;
	bool maps_folios; /* Otherwise only a huge page is mapped whole. */
	bool was_cold;
};

static uint64_t window_start(const struct rules *rules, const struct touch *touch)
{
	return touch->offset - touch->offset % rules->window;
}

/* A folio is aligned to its size, which bounds one that starts or ends here. */
static uint64_t largest_folio_at(const struct rules *rules, uint64_t offset)
{
	return MIN(offset & -offset ?: UINT64_MAX, rules->largest_folio);
}

/* The distance to the next touch, if that is where one fault's reach could have ended, or else 0.
 */
static uint64_t step_from(const struct rules *rules, const struct touch *touch)
{
	const struct touch *next = touch + 1;
	uint64_t end = window_start(rules, next);
	uint64_t step = end - window_start(rules, touch);

	if (next->order < touch->order)
		return 0;
	if (step <= rules->window)
		return rules->window;
	/* Read-ahead stays in front of a program that reads in order. */
	if (next->waiting.major || !(rules->maps_folios || touch->is_huge))
		return 0;
	return step - rules->window <= largest_folio_at(rules, end) ? step : 0;
}

/* Follows the steps from `first`, adds the sweep if they make one, and gives the last touch. */
static const struct touch *follow(const struct rules *rules, const struct touch *first,
				  const struct touch *end, sweep_list *sweeps)
{
	const struct touch *last = first, *first_wide = NULL;
	uint64_t step = 0, before = 0;
	bool follows_folios = false;

	for (uint64_t next; last + 1 < end && (next = step_from(rules, last)); last++) {
		before = step;
		step = next;
		/* A program's own stride doesn't change with the size of the folios. */
		follows_folios |= first_wide && step != before;
		if (!first_wide && step > rules->window)
			first_wide = last;
	}

	bool is_doubtful = !rules->was_cold && !follows_folios;

	if (!first_wide || last - (is_doubtful ? first_wide : first) < FEWEST_STEPS)
		return last;

	uint64_t start = window_start(rules, last);
	uint64_t reach =
		MIN(step > before ? step * FOLIO_GROWTH : step, largest_folio_at(rules, start));

	VECTOR_PUSH(sweeps, (struct sweep){ { window_start(rules, first_wide), start + reach },
					    is_doubtful });
	return last;
}

void sweeps_find(const struct trace *trace, const struct used_file *file, sweep_list *sweeps)
{
	const uint64_t page = trace_page_size(trace);
	const char *release = trace_string(trace, trace->info.kernel);
	/* No folio is mapped across the end of a page table, whose entries take 8 bytes. */
	struct rules rules = { MAX(page, FAULT_AROUND_BYTES), page * (page / sizeof(uint64_t)),
			       !kernel_is_before(release, 6, 18) };

	if (trace->info.flags & TRACE_EVERY_PAGE)
		return;
	VECTOR_EACH(touch, &file->touches)
		rules.was_cold |= touch->waiting.major > 0;

	const struct touch *const end = file->touches.items + file->touches.count;

	for (const struct touch *touch = file->touches.items; touch < end; touch++)
		touch = follow(&rules, touch, end, sweeps);
}
