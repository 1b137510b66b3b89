#include "cmd/report/startup.h"

#include "symbol/names.h"

static uint64_t overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	start = MAX(start, other_start);
	end = MIN(end, other_end);
	return end > start ? end - start : 0;
}

static struct startup_figures measure(const struct trace *trace, const struct used_file *file,
				      const struct file_state *state, uint64_t start, uint64_t end)
{
	const uint64_t page = trace_page_size(trace);
	struct startup_figures figures = { .size = end - start, .read = UNMEASURED };

	VECTOR_EACH(touch, &file->touches) {
		uint64_t first = touch->offset - touch->offset % page;

		figures.touched += overlap(start, end, first, first + page);
		if (touch->offset >= start && touch->offset < end)
			waiting_add(&figures.waiting, touch->waiting);
	}
	if (!state || !state->reads_are_known)
		return figures;
	figures.read = 0;
	VECTOR_EACH(read, &trace->files.reads)
		if (read->object == file->object)
			figures.read += overlap(start, end, read->start, read->end);
	return figures;
}

static struct startup_file summarise_file(struct file_use *use, const struct used_file *file)
{
	const struct trace *trace = use->trace;
	const struct file_state *state = file_use_state(use, file);
	const struct layout *layout =
		file->is_object ? names_layout(trace->names, file->object) : NULL;
	struct startup_file summary = { file->object, trace_elapsed_ns(trace, file->first_ns),
					measure(trace, file, state, 0,
						state ? state->size : UNMEASURED) };

	if (!layout)
		return summary;
	VECTOR_EACH(section, &layout->sections) {
		VECTOR_EACH(segment, &layout->segments) {
			uint64_t inside = section->address - segment->address;
			uint64_t start = segment->file_offset + inside;

			/* .bss takes no room in the file. */
			if (section->size && inside < segment->file_size)
				VECTOR_PUSH(
					&summary.sections,
					(struct startup_section){ section->name,
								  measure(trace, file, state, start,
									  start + section->size) });
		}
	}
	return summary;
}

static int compare_functions(const void *left, const void *right)
{
	const struct startup_function *a = left;
	const struct startup_function *b = right;

	return COMPARE(b->waiting.ns, a->waiting.ns)
		       ?: COMPARE(b->waiting.faults, a->waiting.faults)
			  ?: COMPARE(a->function, b->function) ?: COMPARE(a->object, b->object);
}

struct startup startup_summarise(struct file_use *use)
{
	struct startup startup = { 0 };
	struct map by_name = { 0 };

	file_use_settle(use);
	VECTOR_EACH(file, &use->files)
		VECTOR_PUSH(&startup.files, summarise_file(use, file));
	for (site_id site = 0; site < use->by_site.count; site++) {
		if (!use->by_site.items[site].faults)
			continue;

		struct code_name name = names_code(use->trace->names, site);
		uint64_t key = (uint64_t)name.object << 32 | name.function;
		size_t number = (size_t)map_get(&by_name, key) ?: startup.functions.count + 1;
		struct startup_function *function = VECTOR_AT(&startup.functions, number - 1);

		map_set(&by_name, key, number);
		function->object = name.object;
		function->function = name.function;
		waiting_add(&function->waiting, use->by_site.items[site]);
	}
	map_free(&by_name);
	VECTOR_SORT(&startup.functions, compare_functions);
	return startup;
}

void startup_free(struct startup *startup)
{
	VECTOR_EACH(file, &startup->files)
		VECTOR_FREE(&file->sections);
	VECTOR_FREE(&startup->files);
	VECTOR_FREE(&startup->functions);
}
