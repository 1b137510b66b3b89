#include "cmd/prefetch/plan.h"

#include "base/text.h"
#include "cmd/prefetch/sweeps.h"
#include "symbol/names.h"

/* No two runs are quite alike, and one page that is missing costs a whole read-ahead. */
#define MARGIN_BYTES (8 * KIB)
/* Reading across a gap this small is cheaper than making another request. */
#define JOINED_GAP_BYTES (16 * KIB)

struct prefetch_plan {
	struct sink sink;
	struct file_use use;
	struct prefetch_sink entries;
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

static void warn_of_stride(struct trace *trace, const char *path)
{
	AUTO_BUFFER shown = { 0 };

	text_printable(&shown, path);
	remark(&trace->remarks, REMARK_WARNING,
	       "%s was cached, and this input can't tell whether it was read whole or at a stride, "
	       "so that part is left to the kernel's read-ahead\n"
	       "record with: pgflt record --every-page -- COMMAND",
	       buffer_string(&shown));
}

/* Where there is doubt, nothing is listed: either guess would slow the other kind of reader. */
static void add_touched(struct trace *trace, const struct used_file *used,
			struct prefetch_file *file)
{
	sweep_list sweeps = { 0 };
	size_t next = 0;

	sweeps_find(trace, used, &sweeps);
	VECTOR_EACH(sweep, &sweeps) {
		if (sweep->is_doubtful)
			warn_of_stride(trace, file->path);
		else
			ranges_add(&file->ranges, sweep->range);
	}
	VECTOR_EACH(touch, &used->touches) {
		while (next < sweeps.count && sweeps.items[next].range.end <= touch->offset)
			next++;
		if (next == sweeps.count || touch->offset < sweeps.items[next].range.start ||
		    !sweeps.items[next].is_doubtful)
			ranges_add(&file->ranges, widened(trace, touch));
	}
	VECTOR_FREE(&sweeps);
}

static struct error *plan_file(struct prefetch_plan *plan, const struct used_file *used)
{
	struct trace *trace = plan->use.trace;
	const struct object *object = catalog_object(&trace->catalog, used->object);
	/* Looking for the headers of any other file would read what the start doesn't need. */
	const struct layout *layout =
		used->is_object ? names_segments(trace->names, used->object) : NULL;
	const struct file_state *state = file_use_state(&plan->use, used);
	CLEANUP(prefetch_file_free)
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
		ranges_add(&file.ranges, (struct byte_range){ 0, trace_page_size(trace) });
	add_touched(trace, used, &file);
	ranges_merge(&file.ranges, file.size, JOINED_GAP_BYTES);
	return plan->entries.take(plan->entries.context, &file);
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

/* Hidden kernel-mode faults aren't here: they are on few file pages, and are most users' lot. */
static void say_what_is_lacking(struct trace *trace)
{
	static const struct {
		uint32_t gaps;
		const char *cause;
		const char *remedy;
	} lacks[] = {
		{ GAP_LOST, "lost faults", "record with larger rings (-m PAGES)" },
		{ GAP_LOST_MAPPINGS, "lost records of mappings",
		  "record with larger rings (-m PAGES)" },
		{ GAP_SAMPLED, "is a sample", "record without -c" },
		{ GAPS_OF_CHOICE, "has only some chosen faults", "record all of them" },
		{ GAP_STOPPED | GAP_DAMAGED, "was cut short", "record the whole start" },
		{ GAP_WINDOW, "is a window of a longer run", "record the whole start" },
		{ GAP_PRIVILEGED_EXEC, "ends at a privileged exec", "record that program itself" },
		{ GAP_CHILDREN, "leaves children out", "record them too" },
		{ GAP_UNOBSERVED, "didn't watch all of its target", "record the whole start" },
	};

	for (size_t i = 0; i < COUNT_OF(lacks); i++)
		if (trace_lacks(trace, lacks[i].gaps))
			remark(&trace->remarks, REMARK_WARNING,
			       "this input %s, so pages that were needed may not be prefetched\n%s",
			       lacks[i].cause, lacks[i].remedy);
}

static struct error *make_list(struct sink *sink)
{
	struct prefetch_plan *plan = plan_of(sink);
	struct trace *trace = plan->use.trace;

	file_use_settle(&plan->use);
	VECTOR_EACH(file, &plan->use.files)
		TRY(plan_file(plan, file));
	say_what_is_lacking(trace);
	if (!plan->use.files.count)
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

struct sink *prefetch_plan_create(struct trace *trace, struct prefetch_sink entries)
{
	struct prefetch_plan *plan = NEW(struct prefetch_plan);

	*plan = (struct prefetch_plan){
		{ .faults = note_faults, .finish = make_list, .destroy = destroy },
		{ .trace = trace },
		entries
	};
	return &plan->sink;
}
