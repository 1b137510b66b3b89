/* cold-file and thrashing: pages that were waited for once, and those waited for again. */
#include "base/text.h"
#include "findings/detector.h"

#include <inttypes.h>

/* Its low bit tells these apart; the rest of a blame's variety is the section. */
enum { FIRST_WAIT, LATER_WAIT };

enum { LEAST_LATER_WAITS = 32 };

struct waits {
	struct detector detector;
	struct fault_sums site_sums; /* `marked` counts major faults, and `pages` distinct ones. */
	struct page_set anonymous; /* Owned by FIRST_WAIT and LATER_WAIT. */
	struct page_set in_files[2]; /* Owned by objects: every process shares these pages. */
};

static struct waits *waits_of(struct detector *detector)
{
	return CONTAINER_OF(detector, struct waits, detector);
}

static bool is_new(struct waits *waits, const struct fault *fault, uint32_t wait)
{
	static const struct task no_task = { .pid = NO_PID };
	const struct trace *trace = waits->detector.trace;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (fault->kind != KIND_FILE_IO)
		return page_set_add(&waits->anonymous, catalog_task(&trace->catalog, fault->task),
				    wait, fault_page(trace, fault));
	return page_set_add(&waits->in_files[wait], &no_task, mapping->object,
			    mapping_file_offset(mapping, fault->address) / trace_page_size(trace));
}

static void watch(struct detector *detector, const struct fault *faults, size_t count)
{
	struct waits *waits = waits_of(detector);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (fault->kind != KIND_FILE_IO && fault->kind != KIND_SWAP)
			continue;

		/* Threads that wait for one read together are minor faults, all but the first. */
		bool again = !is_new(waits, fault, FIRST_WAIT) &&
			     (fault->type == FAULT_MAJOR || fault->refault == REFAULT_YES);

		if (!again && fault->kind == KIND_SWAP)
			continue;

		string_id section =
			names_data(detector->trace->names, fault->mapping, fault->address).section;
		struct fault_sum *site_sum =
			fault_sums_add(&waits->site_sums, fault, section << 1 | again);

		site_sum->marked += fault->type == FAULT_MAJOR;
		site_sum->pages += again && is_new(waits, fault, LATER_WAIT);
	}
}

static void take_notice(struct detector *detector, const struct notice *notice)
{
	page_set_notice(&waits_of(detector)->anonymous, &detector->trace->catalog, notice);
}

struct wait_sum {
	struct cost cost;
	uint64_t major;
	uint64_t pages;
	uint64_t from_swap;
	struct shares places;
	uint64_t span; /* Of the addresses, summed over mappings. */
};

static void sum_waits(struct waits *waits, uint32_t wait, struct wait_sum *sum)
{
	const struct trace *trace = waits->detector.trace;
	struct map spans = { 0 };

	FAULT_SUMS_EACH(site_sum, &waits->site_sums) {
		if ((site_sum->variety & 1) != wait)
			continue;

		const struct mapping *mapping = catalog_mapping(&trace->catalog, site_sum->mapping);
		const char *section = trace_string(trace, site_sum->variety >> 1);

		cost_add(&sum->cost, site_sum->cost);
		sum->major += site_sum->marked;
		sum->pages += site_sum->pages;
		sum->from_swap += mapping->type == REGION_FILE ? 0 : site_sum->cost.faults;
		uint64_t span = site_sum->highest - site_sum->lowest,
			 counted = map_get(&spans, site_sum->mapping);

		if (span > counted) {
			sum->span += span - counted;
			map_set(&spans, site_sum->mapping, span);
		}
		shares_add(&sum->places,
			   string_format("%s%s%s", trace_string(trace, mapping->region) ?: "?",
					 section ? " " : "", section ?: ""),
			   trace->totals.timed ? site_sum->cost.stall_ns : site_sum->cost.faults);
	}
	map_free(&spans);
}

static void fix_by_prefetching(const struct findings *findings, const struct trace_info *info,
			       struct finding *finding)
{
	const char *input = findings_input(findings);
	const char *command = findings_command(findings);
	bool can_reread = input && !text_equal(input, "-");
	struct buffer fix = { 0 };

	if (!can_reread)
		buffer_format(&fix, "pgflt record --every-page -o start.pgflt -- %s\n", command);
	buffer_text(&fix, "pgflt prefetch -i ");
	text_shell(&fix, can_reread ? input : "start.pgflt");
	/* A saved trace of a process that was already running is of use without its command. */
	if (!can_reread || (info->flags & TRACE_FROM_EXEC && info->command))
		buffer_format(&fix, " -- %s", command);
	finding->fix = buffer_string(&fix);
	finding->fix_is_command = true;
	finding->advice = string_format(
		"These pages weren't in the page cache, as after a boot or a deployment. %s",
		can_reread ? "Read them ahead of need, all at once:"
			   : "Record one start, then read its pages ahead of each later one:");
}

/* Read-ahead can make the faults few, and a busy disk can make any one of them slow. */
static bool is_costly(struct cost cost)
{
	return cost.faults >= 16 || (cost.faults >= 3 && cost.stall_ns >= 5 * NS_PER_MS) ||
	       cost.stall_ns >= 100 * NS_PER_MS;
}

static void conclude_cold(struct waits *waits, const struct wait_sum *sum)
{
	struct findings *findings = waits->detector.findings;
	struct buffer text = { 0 };

	/* Without a major fault, the sleeps may have been for a lock. */
	if (!sum->major || !findings_is_notable(findings, sum->cost) || !is_costly(sum->cost))
		return;

	struct finding *finding =
		findings_add(findings, "cold-file", sum->cost, "waiting for files to be read");

	buffer_format(&text, "%s fault%s waited", show_count(sum->cost.faults).text,
		      plural(sum->cost.faults));
	if (sum->cost.stall_ns)
		buffer_format(&text, " %s", show_time(sum->cost.stall_ns).text);
	shares_describe(&sum->places, " for ", &text);
	buffer_char(&text, '.');
	finding->evidence = buffer_string(&text);
	fix_by_prefetching(findings, &waits->detector.trace->info, finding);
}

/* A path from a recording is data, and this one goes into a command for root. */
static const char *limit_file(const struct trace *trace)
{
	const char *file = trace_string(trace, trace->info.memory_limit_file);

	return file && text_starts(file, "/sys/fs/cgroup/") && !strstr(file, "/../") &&
			       text_starts(text_basename(file), "memory.")
		       ? file
		       : NULL;
}

static void advise_thrashing(const struct trace *trace, const struct wait_sum *sum,
			     struct finding *finding)
{
	const char *file = limit_file(trace);
	uint64_t limit = trace->info.memory_limit;
	/* Read-ahead hides most of the pages that came back, so the ranges count in full. */
	uint64_t mebibytes =
		limit / MIB + MAX(sum->span, sum->pages * trace_page_size(trace)) / MIB + 1;
	struct buffer fix = { 0 };

	if (!file) {
		finding->advice = string_copy(
			"The kernel keeps evicting pages that are in use. Give the process more "
			"memory or, if other programs should make way, lock its pages in as it "
			"starts "
			"(within ulimit -l):");
		finding->fix = string_copy("mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);");
		return;
	}
	finding->advice = string_format("Its cgroup keeps running into a limit of %s. Raise that "
					"by the size of what was evicted:",
					show_size(limit).text);
	buffer_format(&fix, "echo %" PRIu64 "M | sudo tee ", mebibytes);
	text_shell(&fix, file);
	finding->fix = buffer_string(&fix);
	finding->fix_is_command = true;
}

static void conclude_thrashing(struct waits *waits, const struct wait_sum *sum)
{
	const struct trace *trace = waits->detector.trace;
	struct buffer text = { 0 };

	if (sum->major < LEAST_LATER_WAITS || trace->info.flags & TRACE_SAMPLED ||
	    !findings_is_notable(waits->detector.findings, sum->cost))
		return;

	struct finding *finding = findings_add(waits->detector.findings, "thrashing", sum->cost,
					       "the same pages are evicted and read back");

	buffer_format(&text, "%s page%s", show_count(sum->pages).text, plural(sum->pages));
	shares_describe(&sum->places, " of ", &text);
	buffer_format(&text, " had been read from %s once already, and came back %s more times.",
		      !sum->from_swap			   ? "disk"
		      : sum->from_swap == sum->cost.faults ? "swap"
							   : "swap or disk",
		      show_count(sum->cost.faults).text);
	finding->evidence = buffer_string(&text);
	advise_thrashing(trace, sum, finding);
}

static void conclude(struct detector *detector)
{
	struct wait_sum first = { 0 }, later = { 0 };

	sum_waits(waits_of(detector), FIRST_WAIT, &first);
	sum_waits(waits_of(detector), LATER_WAIT, &later);
	conclude_thrashing(waits_of(detector), &later);
	/* Reading ahead is no help where what is read doesn't stay. */
	if (later.cost.faults - later.from_swap < first.cost.faults ||
	    later.major < LEAST_LATER_WAITS)
		conclude_cold(waits_of(detector), &first);
	shares_free(&first.places);
	shares_free(&later.places);
}

static void destroy(struct detector *detector)
{
	struct waits *waits = waits_of(detector);

	fault_sums_free(&waits->site_sums);
	page_set_free(&waits->anonymous);
	page_set_free(&waits->in_files[FIRST_WAIT]);
	page_set_free(&waits->in_files[LATER_WAIT]);
	free(waits);
}

struct detector *wait_detector_create(void)
{
	struct waits *waits = NEW(struct waits);

	waits->detector = (struct detector){ watch, take_notice, conclude, destroy };
	fault_sums_init(&waits->site_sums);
	return &waits->detector;
}
