/* allocator-churn and own-churn: anonymous pages that are given back and faulted in again. */
#include "findings/churn_advice.h"

enum {
	LEAST_FAULTS = 1000,
	LEAST_ROUNDS = 2, /* How often a page must come back, on average. */
};

/* Less than this may be CPython's stack of frames, which PYTHONMALLOC doesn't move. */
static const uint64_t LEAST_ARENA_SPAN = MIB / 8;

struct churn {
	struct detector detector;
	struct blames repeats; /* `variety` is the release; `marked` counts malloc's headers. */
	struct page_set repeated;
	struct table areas;
	struct map times_mapped; /* In processes that have replaced malloc. */
	struct map with_moves; /* These two are sets of images. */
	struct map with_mapped_chunks;
};

/* A mapping of one process, or its whole heap. */
struct area {
	uint32_t image;
	mapping_id mapping;
	uint64_t faults;
	uint64_t unjudged; /* Repeats that may have been on present pages. */
	uint64_t waits;
	uint64_t in_cpython;
	uint64_t lowest;
	uint64_t highest;
	bool has_headers;
};

/* What one culprit did, to one process or to all. */
struct tally {
	uint32_t image;
	uint32_t culprit;
	struct cost cost;
	uint64_t pages;
	uint64_t unjudged;
	uint64_t witnessed; /* Faults whose release was seen, with its code. */
	uint64_t span; /* Of the largest area, in bytes. */
	bool in_threads;
};

static struct churn *churn_of(struct detector *detector)
{
	return CONTAINER_OF(detector, struct churn, detector);
}

static struct area *area_of(struct churn *churn, task_id task, mapping_id mapping)
{
	const struct catalog *catalog = &churn->detector.trace->catalog;
	const uint32_t key[] = { catalog_task(catalog, task)->image,
				 catalog_mapping(catalog, mapping)->type == REGION_HEAP ? 0
											: mapping };

	return table_at(&churn->areas, table_intern(&churn->areas, key));
}

static bool could_be_header(const struct trace *trace, const struct mapping *mapping,
			    uint64_t address)
{
	if (mapping->type == REGION_HEAP)
		return malloc_header_address(address);
	return malloc_mapped_header_address(trace, address) ||
	       (malloc_header_address(address) && malloc_arena_mapping(mapping));
}

/* Only mremap makes memory that no record announces. */
static bool shows_a_move(const struct trace *trace, const struct fault *fault)
{
	if (fault->release)
		return trace_releaser(trace, fault->release)->cause == RELEASE_MREMAP;
	return !fault->mapping && fault->refault == REFAULT_YES &&
	       !(trace->info.flags & TRACE_EXACT_MAPPINGS);
}

static void watch(struct detector *detector, const struct fault *faults, size_t count)
{
	struct churn *churn = churn_of(detector);
	const struct trace *trace = detector->trace;

	if (trace->info.flags & TRACE_SAMPLED)
		return;
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (fault->refault == REFAULT_NO || fault->type == FAULT_UNFINISHED)
			continue;

		const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

		if (shows_a_move(trace, fault))
			map_set(&churn->with_moves,
				catalog_task(&trace->catalog, fault->task)->image, 1);
		if (mapping->type != REGION_ANON && mapping->type != REGION_HEAP)
			continue;
		if (fault->kind != KIND_ANON && fault->kind != KIND_ZERO &&
		    fault->kind != KIND_UNKNOWN) {
			area_of(churn, fault->task, fault->mapping)->waits++;
			continue;
		}

		struct blame *blame = blames_add(&churn->repeats, fault, fault->release);

		blame->pages +=
			page_set_add(&churn->repeated, catalog_task(&trace->catalog, fault->task),
				     0, fault_page(trace, fault));
		blame->marked += could_be_header(trace, mapping, fault->address);
		if (fault->refault == REFAULT_UNKNOWN)
			area_of(churn, fault->task, fault->mapping)->unjudged++;
	}
}

static uint64_t mapping_key(const struct catalog *catalog, task_id task, mapping_id id)
{
	const struct mapping *mapping = catalog_mapping(catalog, id);
	const uint64_t key[] = { catalog_task(catalog, task)->image, mapping->start, mapping->end };

	return hash_bytes(key, sizeof(key));
}

static void take_notice(struct detector *detector, const struct notice *notice)
{
	struct churn *churn = churn_of(detector);
	const struct catalog *catalog = &detector->trace->catalog;

	page_set_notice(&churn->repeated, catalog, notice);
	if (notice->type == NOTICE_MAP &&
	    findings_image(detector->findings, catalog_task(catalog, notice->task)->image)
		    ->replacement) {
		uint64_t key = mapping_key(catalog, notice->task, notice->mapping);

		map_set(&churn->times_mapped, key, map_get(&churn->times_mapped, key) + 1);
	}
}

static void survey_areas(struct churn *churn)
{
	struct trace *trace = churn->detector.trace;

	BLAMES_EACH(blame, &churn->repeats)
		area_of(churn, blame->task, blame->mapping)->faults += blame->cost.faults;
	BLAMES_EACH(blame, &churn->repeats) {
		const struct mapping *mapping = catalog_mapping(&trace->catalog, blame->mapping);
		struct area *area = area_of(churn, blame->task, blame->mapping);
		bool headers = blame->marked * 2 > blame->cost.faults &&
			       findings_is_malloc(churn->detector.findings, blame->site,
						  mapping->type == REGION_HEAP ||
							  blame->cost.faults < area->faults / 4);

		area->lowest = area->highest ? MIN(area->lowest, blame->lowest) : blame->lowest;
		/* A chunk that has a mapping may reach its end, however little of it is touched. */
		area->highest = MAX(area->highest, headers && mapping->type == REGION_ANON
							   ? mapping->end
							   : blame->highest);
		area->has_headers |= headers;
		area->in_cpython += is_cpython_code(trace, blame->site) ? blame->cost.faults : 0;
		if (headers && mapping->type == REGION_ANON)
			map_set(&churn->with_mapped_chunks, area->image, 1);
	}
}

/* For when the caller of mremap wasn't seen: a chunk that realloc moves has no header fault. */
static bool is_moved_by_realloc(const struct churn *churn, const struct area *area)
{
	return map_get(&churn->with_moves, area->image) &&
	       map_get(&churn->with_mapped_chunks, area->image);
}

/* CPython's allocator is the first to write to each page of its arenas. */
static bool is_cpython_arena(struct trace *trace, const struct area *area,
			     const struct release_origin *origin)
{
	return area->mapping && !area->has_headers && area->in_cpython * 2 > area->faults &&
	       area->highest - area->lowest >= LEAST_ARENA_SPAN &&
	       (!origin->is_known || is_cpython_code(trace, origin->inner));
}

static uint32_t culprit_of(struct churn *churn, const struct blame *blame)
{
	struct trace *trace = churn->detector.trace;
	const struct area *area = area_of(churn, blame->task, blame->mapping);
	const struct image *image = findings_image(churn->detector.findings, area->image);
	struct release_origin origin = release_origin_of(trace, blame->variety);

	/* Swap's read-ahead makes minor faults that look just like these. */
	if (area->waits > area->faults / 50)
		return UNSETTLED;
	if (origin.is_trim)
		return OWN_TRIM;
	if (!image->replacement && is_cpython_arena(trace, area, &origin))
		return CPYTHON_ARENAS;
	/* glibc, where it is linked in, may lack the names by which it would be known. */
	if (origin.is_known && (origin.allocator || !area->has_headers))
		return origin.allocator;
	if (area->has_headers || is_moved_by_realloc(churn, area))
		return ALLOCATOR_GLIBC;
	/* jemalloc and tcmalloc keep their mappings, and mimalloc keeps most. */
	if (map_get(&churn->times_mapped,
		    mapping_key(&trace->catalog, blame->task, blame->mapping)) > LEAST_ROUNDS)
		return image->replacement == ALLOCATOR_MIMALLOC ? UNSETTLED : OWN_CODE;
	return image->replacement;
}

static struct tally *tally_of(struct table *tallies, struct churn *churn, const struct blame *blame)
{
	const uint32_t key[] = { area_of(churn, blame->task, blame->mapping)->image,
				 culprit_of(churn, blame) };

	return table_at(tallies, table_intern(tallies, key));
}

static bool is_churning(struct churn *churn, const struct tally *tally)
{
	uint64_t rounds = LEAST_ROUNDS;

	if (tally->unjudged) {
		/* A repeat may be a write after a read, after a fork or after mprotect. */
		if (tally->culprit == OWN_CODE || tally->culprit >= OWN_TRIM)
			return false;
		rounds += 1 + findings_image(churn->detector.findings, tally->image)->forks;
	}
	return tally->cost.faults >= rounds * MAX(tally->pages, 1);
}

static char *name_of_release(struct trace *trace, uint32_t release)
{
	struct release_origin origin = release_origin_of(trace, release);
	AUTO_FREE char *inner = name_of_code(trace, origin.inner);
	AUTO_FREE char *outer = name_of_code(trace, origin.outer);

	if (!release)
		return NULL;
	return string_format("%s%s%s%s%s",
			     release_cause_names[trace_releaser(trace, release)->cause],
			     inner ? " in " : "", inner ?: "", outer ? " for " : "", outer ?: "");
}

static char *describe(struct churn *churn, struct table *tallies, const struct tally *sum)
{
	struct trace *trace = churn->detector.trace;
	AUTO_SHARES regions = { 0 };
	AUTO_SHARES code = { 0 };
	AUTO_SHARES releases = { 0 };
	struct buffer text = { 0 };

	BLAMES_EACH(blame, &churn->repeats) {
		const struct tally *tally = tally_of(tallies, churn, blame);

		if (tally->culprit != sum->culprit || !is_churning(churn, tally))
			continue;
		shares_add(&regions, name_of_region(trace, blame->mapping), blame->cost.faults);
		shares_add(&code, name_of_code(trace, blame->site), blame->cost.faults);
		shares_add(&releases, name_of_release(trace, blame->variety), blame->cost.faults);
	}
	buffer_format(&text, "%s page%s", show_count(sum->pages).text, plural(sum->pages));
	shares_describe(&regions, " of ", &text);
	buffer_format(&text, " took %.0f%% of the faults, coming back %s times each",
		      findings_percent(churn->detector.findings, sum->cost),
		      show_count(sum->cost.faults / MAX(sum->pages, 1)).text);
	shares_describe(&code, ", in ", &text);
	shares_describe(&releases, ". They were given up by ", &text);
	buffer_char(&text, '.');
	return buffer_string(&text);
}

static void conclude(struct detector *detector)
{
	struct churn *churn = churn_of(detector);
	uint64_t page_size = trace_page_size(detector->trace);
	struct tally sums[UNSETTLED + 1] = { 0 };
	struct table tallies;

	survey_areas(churn);
	table_init(&tallies, sizeof(struct tally), offsetof(struct tally, cost));
	BLAMES_EACH(blame, &churn->repeats) {
		const struct area *area = area_of(churn, blame->task, blame->mapping);
		const struct task *task = catalog_task(&detector->trace->catalog, blame->task);
		struct tally *tally = tally_of(&tallies, churn, blame);

		tally->in_threads |= task->tid != task->pid;
		cost_add(&tally->cost, blame->cost);
		tally->pages += blame->pages;
		tally->witnessed += release_origin_of(detector->trace, blame->variety).is_known
					    ? blame->cost.faults
					    : 0;
		tally->unjudged += area->unjudged > area->faults / 100;
		tally->span = MAX(tally->span, area->highest - area->lowest);
	}
	for (uint32_t id = 1; id < tallies.count; id++) {
		const struct tally *tally = table_at(&tallies, id);
		struct tally *sum = &sums[tally->culprit];

		if (!is_churning(churn, tally))
			continue;
		sum->culprit = tally->culprit;
		cost_add(&sum->cost, tally->cost);
		sum->pages += tally->pages;
		sum->witnessed += tally->witnessed;
		sum->in_threads |= tally->in_threads;
		sum->span = MAX(sum->span, MAX(tally->span, tally->pages * page_size));
	}
	for (const struct tally *sum = sums; sum < sums + UNSETTLED; sum++) {
		struct churn_case found = { sum->culprit, sum->cost, sum->span,
					    sum->witnessed * 2 > sum->cost.faults,
					    sum->in_threads };

		if (sum->cost.faults >= LEAST_FAULTS &&
		    findings_is_notable(detector->findings, sum->cost))
			churn_add_finding(detector->findings, &found)->evidence =
				describe(churn, &tallies, sum);
	}
	table_free(&tallies);
}

static void destroy(struct detector *detector)
{
	struct churn *churn = churn_of(detector);

	blames_free(&churn->repeats);
	page_set_free(&churn->repeated);
	table_free(&churn->areas);
	map_free(&churn->times_mapped);
	map_free(&churn->with_moves);
	map_free(&churn->with_mapped_chunks);
	free(churn);
}

struct detector *churn_detector_create(void)
{
	struct churn *churn = NEW(struct churn);

	churn->detector = (struct detector){ watch, take_notice, conclude, destroy };
	blames_init(&churn->repeats);
	table_init(&churn->areas, sizeof(struct area), offsetof(struct area, faults));
	return &churn->detector;
}
