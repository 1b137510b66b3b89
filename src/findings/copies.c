#include "findings/copies.h"

static void watch_write(struct copies *copies, const struct fault *fault, const struct task *task,
			const struct image *image)
{
	const struct trace *trace = copies->detector.trace;
	bool copied = fault->concluded.kind == KIND_COW_COPY;
	bool in_file = catalog_mapping(&trace->catalog, fault->mapping)->type == REGION_FILE;
	bool has_parent = image->parent && !image->parent->ended;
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
		bool writes =
			fault->concluded.kind == KIND_COW_COPY || fault->concluded.kind == KIND_COW;
		bool may_read = fault->concluded.kind == KIND_ZERO ||
				(fault->concluded.kind == KIND_ANON &&
				 fault->concluded.access != ACCESS_WRITE);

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
		if (fault->concluded.kind == KIND_ZERO)
			fault_sums_add(&copies->site_sums, fault, READ_ZERO);
	}
}

static void take_notice(struct detector *detector, const struct notice *notice)
{
	page_set_notice(&copies_of(detector)->maybe_zero, &detector->trace->catalog, notice);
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

	copies->detector = (struct detector){ watch, take_notice, destroy };
	fault_sums_init(&copies->site_sums);
	return &copies->detector;
}
