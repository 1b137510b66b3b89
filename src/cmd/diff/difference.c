#include "cmd/diff/difference.h"

#include "symbol/names.h"

/* The functions of a stack, without the places within them. */
struct call_path {
	string_id object;
	string_id function;
	uint32_t caller;
	stack_id example; /* Not part of the key. */
};

struct normalizer {
	struct sink sink;
	struct grouping *grouping;
	struct trace *trace;
	struct table paths;
	SIDE_TABLE(uint32_t) path_of; /* By stack. */
	VECTOR(stack_id) unknown; /* Scratch: frames whose paths are yet to be found. */
	SIDE_TABLE(mapping_id) nameless; /* By the mapping of a thread's stack. */
};

static stack_id steady_stack(struct normalizer *normalizer, stack_id stack)
{
	struct trace *trace = normalizer->trace;
	stack_id known = stack;

	for (; known && !*SIDE_AT(&normalizer->path_of, &trace->catalog.frames, known);
	     known = catalog_frame(&trace->catalog, known)->caller)
		VECTOR_PUSH(&normalizer->unknown, known);

	uint32_t id = known ? normalizer->path_of.items[known] : 0;

	while (normalizer->unknown.count) {
		stack_id frame = normalizer->unknown.items[--normalizer->unknown.count];
		struct code_name name =
			names_code(trace->names, catalog_frame(&trace->catalog, frame)->site);

		id = table_intern(&normalizer->paths,
				  &(struct call_path){ name.object, name.function, id });
		normalizer->path_of.items[frame] = id;
	}

	struct call_path *path = table_at(&normalizer->paths, id);

	path->example = path->example ?: stack;
	return path->example;
}

static mapping_id steady_mapping(struct normalizer *normalizer, mapping_id id)
{
	struct catalog *catalog = &normalizer->trace->catalog;

	if (catalog_mapping(catalog, id)->type != REGION_THREAD_STACK)
		return id;
	if (!*SIDE_AT(&normalizer->nameless, &catalog->mappings, id)) {
		struct mapping mapping = *catalog_mapping(catalog, id);

		mapping.region = catalog_add_string(catalog, "[stack:*]");
		normalizer->nameless.items[id] = catalog_add_mapping(catalog, &mapping);
	}
	return normalizer->nameless.items[id];
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct normalizer *normalizer = CONTAINER_OF(sink, struct normalizer, sink);
	const struct group_by *by = grouping_by(normalizer->grouping);
	bool by_stack = group_by_has(by, FIELD_STACK);
	bool by_region = group_by_has(by, FIELD_REGION);
	bool by_ip = group_by_has(by, FIELD_IP);

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		if (by_stack)
			fault->stack = steady_stack(normalizer, fault->stack);
		if (by_region)
			fault->mapping = steady_mapping(normalizer, fault->mapping);
		if (by_ip && fault->site)
			fault->ip = names_code(normalizer->trace->names, fault->site).address;
	}
	return sink_faults(grouping_sink(normalizer->grouping), faults, count);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	return sink_notice(grouping_sink(CONTAINER_OF(sink, struct normalizer, sink)->grouping),
			   notice);
}

static void destroy(struct sink *sink)
{
	struct normalizer *normalizer = CONTAINER_OF(sink, struct normalizer, sink);

	table_free(&normalizer->paths);
	SIDE_FREE(&normalizer->path_of);
	VECTOR_FREE(&normalizer->unknown);
	SIDE_FREE(&normalizer->nameless);
	free(normalizer);
}

struct sink *difference_sink_create(struct grouping *grouping)
{
	struct normalizer *normalizer = NEW(struct normalizer);

	normalizer->sink =
		(struct sink){ .faults = on_faults, .notice = on_notice, .destroy = destroy };
	normalizer->grouping = grouping;
	normalizer->trace = grouping_trace(grouping);
	table_init(&normalizer->paths, sizeof(struct call_path),
		   offsetof(struct call_path, example));
	return &normalizer->sink;
}

/* With its length, since a name may hold any separator. */
static void spell_name(struct buffer *key, const char *name)
{
	if (name) {
		buffer_decimal(key, strlen(name));
		buffer_char(key, ':');
		buffer_text(key, name);
	}
	buffer_char(key, ',');
}

/* Text that two traces' rows share exactly when they are about the same thing. */
static void spell_row(struct buffer *key, const struct grouping *grouping,
		      const struct group_row *row)
{
	const struct group_by *by = grouping_by(grouping);
	struct trace *trace = grouping_trace(grouping);

	for (size_t i = 0; i < by->count; buffer_char(key, ';'), i++) {
		if (!group_row_knows(row, i))
			continue;
		if (by->fields[i]->type == VALUE_TEXT) {
			spell_name(key, field_text(trace, by->fields[i], row->values[i]));
			continue;
		}
		if (by->fields[i]->type != VALUE_STACK) {
			buffer_decimal(key, row->values[i]);
			continue;
		}
		for (stack_id stack = (stack_id)row->values[i]; stack;) {
			const struct frame *frame = catalog_frame(&trace->catalog, stack);
			struct code_name name = names_code(trace->names, frame->site);

			spell_name(key, trace_string(trace, name.object));
			spell_name(key, trace_string(trace, name.function));
			stack = frame->caller;
		}
	}
}

/* The figures of a row that a trace lacks. */
static void figures_of_nothing(const struct trace *trace, uint64_t figures[FIGURES])
{
	for (enum figure figure = 0; figure < FIGURES; figure++)
		figures[figure] = figure_is_time(figure) ? UNMEASURED : 0;
	if (trace->info.flags & TRACE_DURATIONS && totals_stall_ns(&trace->totals) != UNMEASURED)
		figures[FIGURE_STALL] = 0;
	if (trace_lacks(trace, GAP_NO_MAJOR))
		figures[FIGURE_MAJOR] = UNMEASURED;
}

/* Plus one, so that a change which can't be known ranks below no change. */
static uint64_t size_of_change(const struct difference_row *row, enum figure figure)
{
	uint64_t old = row->figures[SIDE_OLD][figure];
	uint64_t new = row->figures[SIDE_NEW][figure];

	return old == UNMEASURED || new == UNMEASURED ? 0 : MAX(old, new) - MIN(old, new) + 1;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct difference_row *a = left, *b = right;
	enum figure order = *(const enum figure *)context;
	enum side side = difference_row_side(a);

	return COMPARE(size_of_change(b, order), size_of_change(a, order))
		       ?: COMPARE(size_of_change(b, FIGURE_FAULTS), size_of_change(a, FIGURE_FAULTS))
		       ?: COMPARE(difference_row_side(b), side)
		       ?: COMPARE(a->rows[side], b->rows[side]);
}

enum figure difference_size_figure(const struct difference *difference)
{
	bool is_known = true, is_bounded = true;

	for (size_t side = 0; side < SIDES; side++) {
		is_known &= private_bytes_known(difference->bytes[side]) != UNMEASURED;
		is_bounded &= private_bytes_at_most(difference->bytes[side]) != UNMEASURED;
	}
	return is_bounded && !is_known ? FIGURE_MOST_BYTES : FIGURE_BYTES;
}

void difference_join(struct difference *difference, size_t top)
{
	uint64_t nothing[SIDES][FIGURES];
	struct strings keys = { 0 };
	AUTO_BUFFER key = { 0 };

	for (size_t side = 0; side < SIDES; side++) {
		struct grouping *grouping = difference->groupings[side];
		struct group_rows rows = grouping_rank(grouping, FIGURE_FAULTS, 0);

		difference->faults[side] = rows.faults;
		difference->bytes[side] = rows.bytes;
		figures_of_nothing(grouping_trace(grouping), nothing[side]);
		difference->stall_ns[side] =
			rows.count ? rows.stall_ns : nothing[side][FIGURE_STALL];
		for (size_t i = 0; i < rows.count; i++) {
			key.size = 0;
			spell_row(&key, grouping, &rows.items[i]);
			VECTOR_AT(&difference->rows, strings_add(&keys, buffer_string(&key)) - 1)
				->rows[side] = &rows.items[i];
		}
	}
	strings_free(&keys);
	if (difference->order == FIGURE_BYTES)
		difference->order = difference_size_figure(difference);
	VECTOR_EACH(row, &difference->rows)
		for (size_t side = 0; side < SIDES; side++)
			memcpy(row->figures[side],
			       row->rows[side] ? row->rows[side]->figures : nothing[side],
			       sizeof(row->figures[side]));
	difference->all = difference->rows.count;
	if (difference->all)
		qsort_r(difference->rows.items, difference->all, sizeof(struct difference_row),
			compare_rows, &difference->order);
	difference->rows.count = top ? MIN(top, difference->all) : difference->all;
}

void difference_free(struct difference *difference)
{
	VECTOR_FREE(&difference->rows);
}
