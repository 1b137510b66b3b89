#include "base/text.h"
#include "findings/detector.h"

enum { DETECTORS = 4, NOTABLE_PERCENT_OF_FAULTS = 5, NOTABLE_PERCENT_OF_RUN = 1 };

struct findings {
	struct sink sink;
	struct trace *trace;
	const char *input;
	struct detector *detectors[DETECTORS];
	struct table images; /* By number. */
	struct map current_images; /* By pid, plus one. */
	struct map heap_makers; /* By object: where its code first wrote to a heap. */
	struct cost watched;
	uint64_t resolved; /* Faults whose mapping is known, */
	uint64_t told; /* and those known to be on a present page or not. */
	VECTOR(struct finding) found;
};

struct numbered_image {
	uint32_t number;
	struct image image;
};

static struct image *image_of(struct findings *findings, uint32_t number)
{
	struct numbered_image *entry =
		table_at(&findings->images, table_intern(&findings->images, &number));

	return &entry->image;
}

const struct image *findings_image(struct findings *findings, uint32_t number)
{
	return image_of(findings, number);
}

static void note_heap_maker(struct findings *findings, const struct fault *fault)
{
	const struct catalog *catalog = &findings->trace->catalog;
	const struct mapping *mapping = catalog_mapping(catalog, fault->mapping);
	const struct site *site = catalog_site(catalog, fault->site);

	if (mapping->type == REGION_HEAP && fault->address - mapping->start < 16)
		map_set(&findings->heap_makers, site->object, site->offset);
}

bool findings_is_malloc(const struct findings *findings, site_id id, bool if_unsure)
{
	const uint64_t malloc_code_bytes = 48 * KIB;
	struct trace *trace = findings->trace;
	const struct site *site = catalog_site(&trace->catalog, id);
	const char *function = trace_string(trace, names_code(trace->names, id).function);
	uint64_t known = map_get(&findings->heap_makers, site->object);

	if (allocator_of_code(trace, id) != ALLOCATOR_GLIBC)
		return false;
	if (function)
		return strstr(function, "alloc") || strstr(function, "_heap");
	/* Most systems lack the names of malloc's inner functions, but those lie together. */
	return known ? site->offset - known + malloc_code_bytes < 2 * malloc_code_bytes : if_unsure;
}

static struct error *watch(struct sink *sink, struct fault *faults, size_t count)
{
	struct findings *findings = CONTAINER_OF(sink, struct findings, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		cost_add(&findings->watched, cost_of(fault));
		if (fault->address % 4096 == 8 || fault->address % 4096 == 4)
			note_heap_maker(findings, fault);
		findings->resolved += fault->mapping != 0;
		findings->told += (fault->evidence & (EVIDENCE_ABSENT | EVIDENCE_PRESENT)) != 0;
	}
	for (size_t i = 0; i < DETECTORS; i++)
		findings->detectors[i]->watch(findings->detectors[i], faults, count);
	return NULL;
}

static void end_image(struct findings *findings, int32_t pid)
{
	uint64_t current = map_get(&findings->current_images, (uint32_t)pid);
	struct image *image = current ? image_of(findings, (uint32_t)(current - 1)) : NULL;

	if (!image)
		return;
	if (image->parent)
		image_of(findings, image->parent - 1)->children--;
	image->parent = 0;
	image->ended = true;
	map_remove(&findings->current_images, (uint32_t)pid);
}

static void note_fork(struct findings *findings, const struct task *from, const struct task *to)
{
	struct image *parent = image_of(findings, from->image);

	parent->children++;
	parent->forks++;
	*image_of(findings, to->image) = (struct image){ .parent = from->image + 1,
							 .forks = 1,
							 .seen_start = true,
							 .replacement = parent->replacement };
	map_set(&findings->current_images, (uint32_t)from->pid, from->image + UINT64_C(1));
	map_set(&findings->current_images, (uint32_t)to->pid, to->image + UINT64_C(1));
}

static void note_code(struct findings *findings, const struct task *task, mapping_id id)
{
	const struct mapping *mapping = catalog_mapping(&findings->trace->catalog, id);
	const char *name = trace_string(findings->trace, mapping->region);

	if (!name || !(mapping->flags & MAPPING_EXEC))
		return;

	struct image *image = image_of(findings, task->image);

	image->replacement = image->replacement ?: allocator_of_library(name);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct findings *findings = CONTAINER_OF(sink, struct findings, sink);
	const struct catalog *catalog = &findings->trace->catalog;
	const struct task *task = catalog_task(catalog, notice->task);

	if (notice->type == NOTICE_MAP)
		note_code(findings, task, notice->mapping);
	if (notice->type == NOTICE_FORK &&
	    catalog_task(catalog, notice->parent)->image != task->image)
		note_fork(findings, catalog_task(catalog, notice->parent), task);
	if (notice->type == NOTICE_EXEC || (notice->type == NOTICE_EXIT && notice->image_ends))
		end_image(findings, task->pid);
	if (notice->type == NOTICE_EXEC)
		image_of(findings, task->image)->seen_start = true;
	for (size_t i = 0; i < DETECTORS; i++)
		if (findings->detectors[i]->notice)
			findings->detectors[i]->notice(findings->detectors[i], notice);
	return NULL;
}

void findings_add_needs(struct needs *needs)
{
	needs->refaults = true;
	needs->release_callers = true;
	needs->mappings = true;
}

struct findings *findings_create(struct trace *trace, const char *input)
{
	struct findings *findings = NEW(struct findings);

	*findings = (struct findings){
		.sink = { .faults = watch, .notice = take_notice },
		.trace = trace,
		.input = input,
		.detectors = { churn_detector_create(), copy_detector_create(),
			       wait_detector_create(), huge_page_detector_create() },
	};
	table_init(&findings->images, sizeof(struct numbered_image), sizeof(uint32_t));
	for (size_t i = 0; i < DETECTORS; i++) {
		findings->detectors[i]->findings = findings;
		findings->detectors[i]->trace = trace;
	}
	return findings;
}

void findings_destroy(struct findings *findings)
{
	if (!findings)
		return;
	for (size_t i = 0; i < DETECTORS; i++)
		findings->detectors[i]->destroy(findings->detectors[i]);
	VECTOR_EACH(finding, &findings->found) {
		free(finding->title);
		free(finding->evidence);
		free(finding->advice);
		free(finding->fix);
		for (size_t i = 0; i < MAX_FINDING_VARIABLES; i++)
			free(finding->env[i].value);
	}
	VECTOR_FREE(&findings->found);
	table_free(&findings->images);
	map_free(&findings->current_images);
	map_free(&findings->heap_makers);
	free(findings);
}

struct sink *findings_sink(struct findings *findings)
{
	return &findings->sink;
}

const char *findings_input(const struct findings *findings)
{
	return findings->input;
}

double findings_percent(const struct findings *findings, struct cost cost)
{
	return 100.0 * (double)cost.faults / (double)findings->watched.faults;
}

bool findings_is_notable(const struct findings *findings, struct cost cost)
{
	uint64_t run_ns = trace_elapsed_ns(findings->trace, findings->trace->info.end_ns);

	return findings_percent(findings, cost) >= NOTABLE_PERCENT_OF_FAULTS ||
	       cost.stall_ns > findings->watched.stall_ns / 100 * NOTABLE_PERCENT_OF_FAULTS ||
	       (run_ns && cost.stall_ns > run_ns / 100 * NOTABLE_PERCENT_OF_RUN);
}

struct finding *findings_add(struct findings *findings, const char *id, struct cost cost,
			     const char *title)
{
	VECTOR_PUSH(&findings->found, (struct finding){ .id = id,
							.faults = cost.faults,
							.stall_ns = cost.stall_ns ?: UNMEASURED,
							.title = string_copy(title) });
	return &findings->found.items[findings->found.count - 1];
}

const char *findings_command(const struct findings *findings)
{
	const struct trace_info *info = &findings->trace->info;

	return info->flags & TRACE_FROM_EXEC && info->command
		       ? trace_string(findings->trace, info->command)
		       : "YOUR_COMMAND";
}

void findings_fix_by_env(const struct findings *findings, struct finding *finding)
{
	struct buffer fix = { 0 };

	for (size_t i = 0; i < MAX_FINDING_VARIABLES && finding->env[i].name; i++) {
		buffer_format(&fix, "%s=", finding->env[i].name);
		text_shell(&fix, finding->env[i].value);
		buffer_char(&fix, ' ');
	}
	buffer_text(&fix, findings_command(findings));
	finding->fix = buffer_string(&fix);
	finding->fix_is_command = true;
}

static const char *what_went_unchecked(const struct findings *findings)
{
	if (!findings->watched.faults)
		return NULL;
	if (!findings->resolved)
		return "This input doesn't say what memory its faults were on, so nothing could be "
		       "checked.";
	if (findings->trace->info.flags & TRACE_SAMPLED)
		return "Faults were sampled, so only cold files could be checked. Trace without -c "
		       "for the rest.";
	if (!findings->told)
		return "This input doesn't say whether pages were present, so fork-cow, "
		       "read-then-write and own-churn could not be checked. pgflt can, without "
		       "--light, on Linux 5.11 or later.";
	return NULL;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	/* Adding one takes UNMEASURED round to 0. */
	return COMPARE(b->stall_ns + 1, a->stall_ns + 1)
		       ?: COMPARE(b->faults, a->faults) ?: strcmp(a->id, b->id);
}

struct finding_list findings_conclude(struct findings *findings)
{
	for (size_t i = 0; i < DETECTORS && findings->watched.faults; i++)
		findings->detectors[i]->conclude(findings->detectors[i]);
	VECTOR_SORT(&findings->found, compare_findings);
	return (struct finding_list){ findings->found.items, findings->found.count,
				      what_went_unchecked(findings) };
}
