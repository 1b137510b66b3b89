/* fork-cow and read-then-write: the two reasons why a write copies an anonymous page. */
#include "findings/detector.h"

enum variety { AFTER_READ, IN_CHILD, IN_PARENT, READ_ZERO };

static const uint64_t LEAST_FORK_BYTES = 2 * MIB; /* In one process. */
static const uint64_t LEAST_TWICE_FAULTED = 256;

struct copies {
	struct detector detector;
	struct fault_sums site_sums; /* `marked` counts writes to the second word of 16 bytes. */
	struct page_set maybe_zero; /* Each fork begins a new set. */
	bool uncertain; /* Some pages may have been reused, not copied. */
};

static struct copies *copies_of(struct detector *detector)
{
	return CONTAINER_OF(detector, struct copies, detector);
}

static void watch_write(struct copies *copies, const struct fault *fault, const struct task *task,
			const struct image *image)
{
	const struct trace *trace = copies->detector.trace;
	bool copied = fault->kind == KIND_COW_COPY;
	bool in_file = catalog_mapping(&trace->catalog, fault->mapping)->type == REGION_FILE;
	bool has_parent = image->parent &&
			  !findings_image(copies->detector.findings, image->parent - 1)->ended;
	bool forked_before_trace = !image->children && !image->seen_start && !in_file;
	enum variety variety;

	if (fault->evidence & EVIDENCE_HAD_NO_FRAME ||
	    page_set_has(&copies->maybe_zero, task, image->forks, fault_page(trace, fault)))
		variety = AFTER_READ;
	else if (has_parent || (copied && (image->parent || forked_before_trace)))
		variety = IN_CHILD;
	else if (image->children)
		variety = IN_PARENT;
	else
		return;

	struct fault_sum *site_sum = fault_sums_add(&copies->site_sums, fault, variety);

	site_sum->pages +=
		(fault->page_shift ? UINT64_C(1) << fault->page_shift : 0) / trace_page_size(trace);
	site_sum->marked += fault->address % 16 == 8;
	copies->uncertain |= !copied;
}

static void watch(struct detector *detector, const struct fault *faults, size_t count)
{
	struct copies *copies = copies_of(detector);
	const struct trace *trace = detector->trace;
	const struct image *image = NULL;
	task_id image_task = 0;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		bool writes = fault->kind == KIND_COW_COPY || fault->kind == KIND_COW;
		bool may_read = fault->kind == KIND_ZERO ||
				(fault->kind == KIND_ANON && fault->access != ACCESS_WRITE);

		if (!writes && !may_read)
			continue;

		const struct task *task = catalog_task(&trace->catalog, fault->task);

		if (!image || image_task != fault->task)
			image = findings_image(detector->findings, task->image);
		image_task = fault->task;
		if (writes)
			watch_write(copies, fault, task, image);
		else
			page_set_add(&copies->maybe_zero, task, image->forks,
				     fault_page(trace, fault));
		if (fault->kind == KIND_ZERO)
			fault_sums_add(&copies->site_sums, fault, READ_ZERO);
	}
}

static void take_notice(struct detector *detector, const struct notice *notice)
{
	page_set_notice(&copies_of(detector)->maybe_zero, &detector->trace->catalog, notice);
}

static void conclude_twice_faulted(struct copies *copies)
{
	struct trace *trace = copies->detector.trace;
	AUTO_SHARES regions = { 0 };
	AUTO_SHARES readers = { 0 };
	AUTO_SHARES writers = { 0 };
	struct buffer text = { 0 };
	struct cost cost = { 0 };

	FAULT_SUMS_EACH(site_sum, &copies->site_sums)
		if (site_sum->variety == AFTER_READ)
			cost_add(&cost, site_sum->cost);
	if (cost.faults < LEAST_TWICE_FAULTED ||
	    !findings_is_notable(copies->detector.findings, cost))
		return;
	FAULT_SUMS_EACH(site_sum, &copies->site_sums) {
		if (site_sum->variety == READ_ZERO)
			shares_add(&readers, name_of_code(trace, site_sum->site),
				   site_sum->cost.faults);
		if (site_sum->variety != AFTER_READ)
			continue;
		shares_add(&regions, name_of_region(trace, site_sum->mapping),
			   site_sum->cost.faults);
		shares_add(&writers, name_of_code(trace, site_sum->site), site_sum->cost.faults);
	}

	struct finding *finding = findings_add(copies->detector.findings, "read-then-write", cost,
					       "new pages fault twice");

	buffer_format(&text, "%s times, an untouched page", show_count(cost.faults).text);
	shares_describe(&regions, " of ", &text);
	buffer_text(&text, " was read");
	shares_describe(&readers, " in ", &text);
	buffer_text(&text,
		    ", which mapped the shared zero page, and then faulted again when written");
	shares_describe(&writers, " in ", &text);
	buffer_char(&text, '.');
	finding->evidence = buffer_string(&text);
	finding->advice = string_copy(
		"Make the first touch a write, or have the kernel fill the range before it is read "
		"(Linux 5.14; start must be page-aligned):");
	finding->fix = string_copy("madvise(start, length, MADV_POPULATE_WRITE);");
}

struct fork_sum {
	struct cost cost;
	uint64_t bytes;
	uint64_t in_parents; /* These three are faults. */
	uint64_t in_python;
	uint64_t in_collector;
	struct shares processes, regions, code;
};

/*
 * CPython's collector writes the second word of the 16-byte header before an object, and a
 * reference count is an object's first. That tells them apart in a stripped interpreter too.
 */
static void add_python(struct trace *trace, const struct fault_sum *site_sum, struct fork_sum *sum)
{
	if (!is_cpython_code(trace, site_sum->site))
		return;
	sum->in_python += site_sum->cost.faults;
	sum->in_collector += site_sum->marked;
}

static void advise_fork(struct finding *finding, const struct fork_sum *sum)
{
	uint64_t half = sum->cost.faults / 2;

	if (sum->in_collector > half) {
		finding->advice = string_copy("CPython's garbage collector writes to every object "
					      "that it examines. Put what "
					      "is loaded out of its reach, just before forking "
					      "(with gunicorn, in pre_fork):");
		finding->fix = string_copy("import gc; gc.freeze()");
	} else if (sum->in_python > half) {
		finding->advice = string_copy("CPython writes a reference count whenever it uses "
					      "an object, which gc.freeze "
					      "doesn't prevent. Hold bulk data in a few flat "
					      "objects: bytes, an array, or a "
					      "mapped file:");
		finding->fix = string_copy("import array; values = array.array('d', values)");
	} else if (sum->in_parents > half) {
		finding->advice = string_copy(
			"The parent writes while a child still shares its pages. Start programs "
			"with "
			"posix_spawn, or before forking withhold the memory that no child needs:");
		finding->fix = string_copy("madvise(start, length, MADV_DONTFORK);");
	} else {
		finding->advice = string_copy("One write copies a whole page. Move the fields that "
					      "children write, such as "
					      "counters, flags and locks, out of the data that "
					      "they only read, and into a "
					      "dense array of their own:");
		finding->fix =
			string_copy("struct state *states = calloc(count, sizeof(*states));");
	}
}

static bool is_after_fork(const struct fault_sum *site_sum)
{
	return site_sum->variety == IN_CHILD || site_sum->variety == IN_PARENT;
}

/* Every fork copies a few pages, so only processes that copy many are summed. */
static void sum_forks(struct copies *copies, struct fork_sum *sum)
{
	struct trace *trace = copies->detector.trace;
	uint64_t page_size = trace_page_size(trace);
	struct map pages = { 0 };

	FAULT_SUMS_EACH(site_sum, &copies->site_sums) {
		uint32_t image = catalog_task(&trace->catalog, site_sum->task)->image;

		if (is_after_fork(site_sum))
			map_set(&pages, image,
				map_get(&pages, image) +
					MAX(site_sum->pages, site_sum->cost.faults));
	}
	FAULT_SUMS_EACH(site_sum, &copies->site_sums) {
		uint32_t image = catalog_task(&trace->catalog, site_sum->task)->image;
		uint64_t bytes = MAX(site_sum->pages, site_sum->cost.faults) * page_size;
		uint64_t forks = MAX(findings_image(copies->detector.findings, image)->forks, 1);

		if (!is_after_fork(site_sum) ||
		    map_get(&pages, image) * page_size / forks < LEAST_FORK_BYTES / MIN(forks, 2))
			continue;
		cost_add(&sum->cost, site_sum->cost);
		sum->bytes += bytes;
		sum->in_parents += site_sum->variety == IN_PARENT ? site_sum->cost.faults : 0;
		add_python(trace, site_sum, sum);
		shares_add(&sum->processes, name_of_process(trace, site_sum->task), bytes);
		shares_add(&sum->regions, name_of_region(trace, site_sum->mapping), bytes);
		shares_add(&sum->code, name_of_code(trace, site_sum->site), bytes);
	}
	map_free(&pages);
}

static void conclude_forks(struct copies *copies)
{
	struct fork_sum sum = { 0 };
	struct buffer text = { 0 };

	sum_forks(copies, &sum);
	if (sum.cost.faults && findings_is_notable(copies->detector.findings, sum.cost)) {
		struct finding *finding =
			findings_add(copies->detector.findings, "fork-cow", sum.cost,
				     "writes after fork copy shared pages");

		buffer_format(&text, "%s%s", copies->uncertain ? "Up to " : "",
			      show_size(sum.bytes).text);
		shares_describe(&sum.regions, " of ", &text);
		buffer_text(&text, " was copied");
		if (sum.processes.amounts.count > 1)
			buffer_format(&text, " by %s processes",
				      show_count(sum.processes.amounts.count).text);
		shares_describe(&sum.processes,
				sum.processes.amounts.count > 1 ? ", most by " : " by ", &text);
		shares_describe(&sum.code, ", in ", &text);
		buffer_char(&text, '.');
		finding->evidence = buffer_string(&text);
		advise_fork(finding, &sum);
	}
	shares_free(&sum.processes);
	shares_free(&sum.regions);
	shares_free(&sum.code);
}

static void conclude(struct detector *detector)
{
	if (detector->trace->info.flags & TRACE_SAMPLED)
		return;
	conclude_forks(copies_of(detector));
	conclude_twice_faulted(copies_of(detector));
}

static void destroy(struct detector *detector)
{
	fault_sums_free(&copies_of(detector)->site_sums);
	page_set_free(&copies_of(detector)->maybe_zero);
	free(copies_of(detector));
}

struct detector *copy_detector_create(void)
{
	struct copies *copies = NEW(struct copies);

	copies->detector = (struct detector){ watch, take_notice, conclude, destroy };
	fault_sums_init(&copies->site_sums);
	return &copies->detector;
}
