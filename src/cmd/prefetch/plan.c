#include "cmd/prefetch/list.h"

#include "query/file_use.h"
#include "symbol/names.h"

/* With fault-around, one fault may have mapped any page of the aligned window round it. */
#define FAULT_AROUND_BYTES (64 * KIB)
/* No two runs are quite alike, and one page that is missing costs a whole read-ahead. */
#define MARGIN_BYTES (8 * KIB)
/* Reading across a gap this small is cheaper than making another request. */
#define JOINED_GAP_BYTES (16 * KIB)

struct prefetch_plan {
	struct sink sink;
	struct file_use use;
	struct prefetch_list *list;
};

static struct byte_range widened(const struct trace *trace, const struct touch *touch)
{
	uint64_t page = trace_page_size(trace);
	bool is_exact = trace->info.flags & TRACE_EVERY_PAGE;
	uint64_t window = is_exact ? page : MAX(page, FAULT_AROUND_BYTES);
	uint64_t margin = MAX(page, MARGIN_BYTES);
	uint64_t before = touch->address % window + margin;

	/* The kernel starts the window no earlier than the mapping, and keeps its full length. */
	return (struct byte_range){ touch->offset - MIN(touch->offset, before),
				    touch->offset - touch->offset % page + window + margin };
}

static void plan_file(struct prefetch_plan *plan, const struct used_file *used)
{
	struct trace *trace = plan->use.trace;
	const struct object *object = catalog_object(&trace->catalog, used->object);
	/* Looking for the headers of any other file would read what the start doesn't need. */
	const struct layout *layout =
		used->is_object ? names_segments(trace->names, used->object) : NULL;
	const struct file_state *state = file_use_state(&plan->use, used);
	struct prefetch_file file = {
		.path = string_copy(trace_string(trace, object->path) ?: "?"),
		.size = state ? state->size : UNMEASURED,
		.build_id = layout ? layout_build_id(layout)
				   : build_id_of(object->identity.build_id,
						 object->identity.build_id_size),
		.modified_ns = state ? state->modified_ns : 0,
		.identity = object->identity,
	};

	/* The kernel and the loader read an object's headers without a fault. */
	if (layout || file.build_id.size)
		VECTOR_PUSH(&file.ranges, (struct byte_range){ 0, trace_page_size(trace) });
	VECTOR_EACH(touch, &used->touches)
		VECTOR_PUSH(&file.ranges, widened(trace, touch));
	prefetch_file_merge(&file, JOINED_GAP_BYTES);
	VECTOR_PUSH(&plan->list->files, file);
}

static struct prefetch_plan *plan_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct prefetch_plan, sink);
}

static struct error *note_faults(struct sink *sink, struct fault *faults, size_t count)
{
	file_use_add(&plan_of(sink)->use, faults, count);
	return NULL;
}

static struct error *make_list(struct sink *sink)
{
	struct prefetch_plan *plan = plan_of(sink);
	struct trace *trace = plan->use.trace;

	VECTOR_EACH(file, &plan->use.files)
		plan_file(plan, file);
	if (trace->totals.lost && trace->totals.lost != UNMEASURED)
		remark(&trace->remarks, REMARK_WARNING,
		       "%s faults were lost from this input, so their pages aren't prefetched",
		       show_count(trace->totals.lost).text);
	if (trace_lacks(trace, GAP_SAMPLED))
		remark(&trace->remarks, REMARK_WARNING,
		       "this input is a sample, so most of the pages that were needed aren't "
		       "prefetched\n"
		       "record without -c");
	if (!plan->list->files.count)
		remark(&trace->remarks, REMARK_WARNING,
		       "no fault is known to have been on a file, so there is nothing to prefetch\n"
		       "record a start with: pgflt record --every-page -- COMMAND");
	return NULL;
}

static void destroy(struct sink *sink)
{
	file_use_free(&plan_of(sink)->use);
	free(plan_of(sink));
}

struct sink *prefetch_plan_create(struct trace *trace, struct prefetch_list *list)
{
	struct prefetch_plan *plan = NEW(struct prefetch_plan);

	*plan = (struct prefetch_plan){
		{ .faults = note_faults, .finish = make_list, .destroy = destroy },
		{ .trace = trace },
		list
	};
	return &plan->sink;
}
