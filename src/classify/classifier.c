#include "classify/classifier.h"

#include "classify/kinds.h"
#include "classify/releases.h"
#include "trace/page_set.h"
#include "trace/stage.h"

/* The sets in `pages`. Swap read-ahead is at most 32 pages, so its set counts in such windows. */
enum { FAULTED, SWAPPED_WINDOWS, SWAP_WINDOW_PAGES = 32 };

/* What is known of a process since its last fork or exec. */
struct history {
	bool from_exec; /* Every fault since its exec was seen, */
	bool has_forked; /* and none of its pages was shared by a fork. */
	bool has_swapped;
	struct releases releases;
};

struct classifier {
	struct stage stage;
	struct trace *trace;
	struct page_set pages;
	struct process_table histories;
};

static void release_history(void *history)
{
	releases_free(&((struct history *)history)->releases);
}

static struct history *history_of(struct classifier *classifier, task_id id)
{
	return process_table_get(&classifier->histories,
				 catalog_task(&classifier->trace->catalog, id));
}

static bool is_near_swap(const struct classifier *classifier, const struct task *task,
			 uint64_t page)
{
	uint64_t window = page / SWAP_WINDOW_PAGES;

	return page_set_has(&classifier->pages, task, SWAPPED_WINDOWS, window) ||
	       page_set_has(&classifier->pages, task, SWAPPED_WINDOWS, window - 1) ||
	       page_set_has(&classifier->pages, task, SWAPPED_WINDOWS, window + 1);
}

static enum refault refault_of(const struct trace *trace, const struct fault *fault, bool is_first)
{
	if (fault->evidence & EVIDENCE_PRESENT)
		return REFAULT_NO;
	if (is_first)
		return trace_lacks(trace, GAP_SAMPLED | GAP_FILTERED_IN_KERNEL) ? REFAULT_UNKNOWN
										: REFAULT_NO;
	/* Without the evidence, a fault has a kind only if its page must have been absent. */
	return fault->evidence & EVIDENCE_ABSENT || fault->type == FAULT_MAJOR ||
			       (fault->concluded.kind != KIND_UNKNOWN &&
				fault->concluded.kind != KIND_UNFINISHED)
		       ? REFAULT_YES
		       : REFAULT_UNKNOWN;
}

static void conclude(struct classifier *classifier, struct history *history, struct fault *fault,
		     bool is_first, uint32_t release)
{
	const struct trace *trace = classifier->trace;
	const struct task *task = catalog_task(&trace->catalog, fault->task);
	uint64_t page = fault_page(trace, fault);
	struct page_past past = { .untouched =
					  is_first && history->from_exec && !history->has_forked };

	/* MADV_PAGEOUT may have sent the page to swap. munmap, brk and mremap always drop it. */
	if (history->has_swapped && fault->type == FAULT_MINOR &&
	    (!release || trace_releaser(trace, release)->cause == RELEASE_MADVISE) &&
	    !(is_first && history->from_exec) && !(fault->evidence & EVIDENCE_NO_FRAME)) {
		past.near_swap = is_near_swap(classifier, task, page);
		past.kept = !is_first && !release && trace->info.flags & TRACE_EXACT_MAPPINGS;
	}
	kinds_classify(trace, &past, fault);
	if (fault->type == FAULT_MAJOR && fault->concluded.kind == KIND_SWAP) {
		page_set_add(&classifier->pages, task, SWAPPED_WINDOWS, page / SWAP_WINDOW_PAGES);
		history->has_swapped = true;
	}
	if (!trace_needs(trace, NEED_REFAULTS))
		return;
	fault->concluded.refault = (uint8_t)refault_of(trace, fault, is_first);
	/* A major fault's page was evicted, so an earlier munmap may not be its cause. */
	if (fault->concluded.refault == REFAULT_YES && fault->type == FAULT_MINOR)
		fault->concluded.release = release;
}

static void classify_run(struct classifier *classifier, struct fault *faults, size_t count)
{
	const struct trace *trace = classifier->trace;
	const struct task *task = catalog_task(&trace->catalog, faults->task);

	if (faults->evidence & EVIDENCE_NO_ADDRESS || task->pid == NO_PID) {
		for (size_t i = 0; i < count; i++)
			kinds_classify(trace, &(struct page_past){ 0 }, &faults[i]);
		return;
	}

	struct history *history = history_of(classifier, faults->task);
	struct page_scale scale = page_scale_of(trace, faults);
	const struct fault *model = NULL; /* An earlier one with the same past. */
	bool model_was_first = false;
	uint32_t model_release = 0;

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		bool is_first = page_set_add(&classifier->pages, task, FAULTED,
					     page_at(scale, fault->address));
		uint32_t release = is_first ? 0 : releases_find(&history->releases, fault->address);

		if (model && is_first == model_was_first && release == model_release &&
		    kinds_agree(model, fault)) {
			fault->concluded = model->concluded;
			continue;
		}
		conclude(classifier, history, fault, is_first, release);
		model = history->has_swapped ? NULL : fault;
		model_was_first = is_first;
		model_release = release;
	}
}

static struct error *classify(struct sink *sink, struct fault *faults, size_t count)
{
	struct classifier *classifier = CONTAINER_OF(sink, struct classifier, stage.sink);

	for (size_t i = 0, length; i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		classify_run(classifier, faults + i, length);
	}
	return sink_faults(classifier->stage.next, faults, count);
}

static void note_release(struct classifier *classifier, const struct notice *notice)
{
	struct trace *trace = classifier->trace;
	const struct release *release = &notice->release;
	struct releaser releaser = { release->cause, release->site, release->stack };

	releases_add(&history_of(classifier, notice->task)->releases, release->start, release->end,
		     table_intern(&trace->releasers, &releaser));
}

static void note_loss(struct classifier *classifier)
{
	MAP_EACH(entry, &classifier->histories.states) {
		struct history *history = entry->pointer;

		history->from_exec = false;
		releases_free(&history->releases);
	}
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct classifier *classifier = CONTAINER_OF(sink, struct classifier, stage.sink);
	const struct trace *trace = classifier->trace;

	page_set_notice(&classifier->pages, &trace->catalog, notice);
	process_table_notice(&classifier->histories, &trace->catalog, notice);
	if (notice->type == NOTICE_RELEASE)
		note_release(classifier, notice);
	else if (notice->type == NOTICE_LOSS)
		note_loss(classifier);
	else if (notice_forks_process(&trace->catalog, notice))
		history_of(classifier, notice->parent)->has_forked = true;
	else if (notice->type == NOTICE_EXEC)
		history_of(classifier, notice->task)->from_exec =
			trace->info.flags & TRACE_FROM_EXEC &&
			!trace_lacks(trace, GAP_SAMPLED | GAP_FILTERED | GAP_FILTERED_IN_KERNEL);
	return sink_notice(classifier->stage.next, notice);
}

static void destroy(struct sink *sink)
{
	struct classifier *classifier = CONTAINER_OF(sink, struct classifier, stage.sink);

	process_table_free(&classifier->histories);
	page_set_free(&classifier->pages);
	stage_destroy(sink);
}

struct sink *classifier_create(struct trace *trace, struct sink *next)
{
	struct classifier *classifier = stage_create(
		sizeof(*classifier),
		(struct sink){ .faults = classify, .notice = take_notice, .destroy = destroy },
		next);

	classifier->trace = trace;
	classifier->histories = (struct process_table){ sizeof(struct history), release_history };
	return &classifier->stage.sink;
}
