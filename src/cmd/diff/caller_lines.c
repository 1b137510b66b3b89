#include "cmd/diff/caller_lines.h"

#include "symbol/callers.h"

static void add_run(struct caller_lines *lines, const struct fault *faults, size_t count)
{
	const struct caller caller = fault_caller(grouping_trace(lines->grouping), faults);
	const uint32_t id = grouping_row_of(lines->grouping, faults);
	const uint64_t key = (uint64_t)id << 32 | caller.place;
	const uint64_t before = map_get(&lines->faults, key);
	const uint64_t after = before + (uint64_t)faults->weight * count;
	struct row_lines *row = VECTOR_AT(&lines->rows, id);

	grouping_add_run(lines->grouping, faults, count);
	lines->has_callers |= caller.function != 0;
	lines->has_stacks |= fault_caller_stack(faults) != 0;
	if (!caller.place)
		return;
	map_set(&lines->faults, key, after);
	row->count += !before;
	if (after > row->faults)
		*row = (struct row_lines){ caller.place, after, row->count };
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	for (size_t i = 0, length; i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		add_run(CONTAINER_OF(sink, struct caller_lines, sink), faults + i, length);
	}
	return NULL;
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	return sink_notice(grouping_sink(CONTAINER_OF(sink, struct caller_lines, sink)->grouping),
			   notice);
}

void caller_lines_init(struct caller_lines *lines, struct trace *trace)
{
	const struct group_by by = {
		{ &fields[FIELD_CALLER], &fields[FIELD_FUNCTION], &fields[FIELD_OBJECT] }, 3
	};

	*lines = (struct caller_lines){ { add_faults, take_notice }, grouping_create(trace, &by) };
}

void caller_lines_free(struct caller_lines *lines)
{
	grouping_destroy(lines->grouping);
	map_free(&lines->faults);
	VECTOR_FREE(&lines->rows);
}

bool caller_lines_agree(const struct caller_lines *old, const struct caller_lines *new)
{
	return old->has_callers && new->has_callers && old->has_stacks == new->has_stacks;
}

char *caller_lines_text(const struct caller_lines *lines, const struct group_row *row)
{
	const struct row_lines *found = &lines->rows.items[row->id];
	const char *place = trace_string(grouping_trace(lines->grouping), found->busiest) ?: "";

	return found->count > 1 ? string_format("%s and %u more", place, found->count - 1)
				: string_copy(place);
}
