#include "classify/old_pages.h"

/* In runs and ranges, of 24 bytes each. A run has up to 64 pages. */
enum { FIRST_LOOK = 16384, FEWEST_WORTH_DROPPING = 8192 };

struct sieve {
	const struct trace *trace;
	const struct releases *releases;
	struct map files; /* The sets of those that are still in the catalog. */
	bool found_files;
};

/* madvise and brk give up memory that is soon used again, and lies within a mapping. */
static bool is_stale(const struct trace *trace, const struct released_range *range)
{
	uint32_t cause = trace_releaser(trace, range->release)->cause;

	return range->is_old && (cause == RELEASE_MUNMAP || cause == RELEASE_MREMAP);
}

static uint64_t stale_pages(void *context, const struct page_run *run)
{
	struct sieve *sieve = context;
	const struct releases *releases = sieve->releases;
	const uint64_t page_size = trace_page_size(sieve->trace);
	const uint64_t first = run->number * PAGES_PER_RUN;
	uint64_t stale = 0;

	if (run->owner >= IN_FILE) {
		stale = map_get(&sieve->files, run->owner) ? 0 : UINT64_MAX;
		sieve->found_files |= stale != 0;
		return stale;
	}
	if (run->owner == SWAPPED_WINDOWS)
		return 0;
	for (size_t i = releases_first_after(releases, first * page_size);
	     i < releases->ranges.count; i++) {
		const struct released_range *range = &releases->ranges.items[i];
		uint64_t from = MAX(page_above(range->start, page_size) / page_size, first) - first;
		uint64_t to = MIN(range->end / page_size - first, PAGES_PER_RUN);

		if (from >= PAGES_PER_RUN)
			break;
		if (from < to && is_stale(sieve->trace, range))
			stale |= UINT64_MAX << from & UINT64_MAX >> (PAGES_PER_RUN - to);
	}
	return stale;
}

static void drop_ranges(struct old_pages *old, const struct trace *trace, struct releases *releases)
{
	size_t kept = 0;

	VECTOR_EACH(range, &releases->ranges) {
		struct range *span = &old->forgotten;

		if (is_stale(trace, range))
			*span = (struct range){ span->end ? MIN(span->start, range->start)
							  : range->start,
						MAX(span->end, range->end) };
		else
			releases->ranges.items[kept++] = *range;
	}
	releases->ranges.count = kept;
	releases->recent.end = 0;
}

void old_pages_trim(struct old_pages *old, const struct trace *trace, const struct task *task,
		    struct page_set *pages, struct releases *releases)
{
	if (!trace->may_forget || page_set_count_runs(pages, task) + releases->ranges.count <
					  MAX(old->next_look, FIRST_LOOK))
		return;

	struct sieve sieve = { trace, releases };

	for (object_id id = 1; id < trace->catalog.objects.count; id++)
		map_set(&sieve.files, set_of_file(catalog_object(&trace->catalog, id)), true);

	size_t stale = page_set_sift(pages, task, stale_pages, &sieve, false);

	VECTOR_EACH(range, &releases->ranges)
		stale += is_stale(trace, range);
	if (stale >= FEWEST_WORTH_DROPPING) {
		page_set_sift(pages, task, stale_pages, &sieve, true);
		drop_ranges(old, trace, releases);
		old->forgot_files |= sieve.found_files;
	}
	map_free(&sieve.files);
	VECTOR_EACH(range, &releases->ranges)
		range->is_old = true;
	old->next_look = (page_set_count_runs(pages, task) + releases->ranges.count) / 2 * 3;
}
