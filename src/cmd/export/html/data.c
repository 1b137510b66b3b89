#include "cmd/export/html/model.h"

#include "base/text.h"
#include "query/flames.h"
#include "render/cause_text.h"
#include "render/values.h"
#include "symbol/callers.h"
#include "symbol/names.h"

enum {
	MAX_THREADS = 200,
	MAX_TABLE_ROWS = 2000,
	MAX_FLAMES = 15000,
	MAX_NAME_BYTES = 240,
	ALL_NAME_BYTES = 1200 * 1000,
};

enum column {
	COLUMN_PART = 1 << 0,
	COLUMN_MAJOR = 1 << 1,
	COLUMN_STALL = 1 << 2,
	COLUMN_SLOWEST = 1 << 3,
	COLUMN_PLACE = 1 << 4, /* The row, and the names and cause of its slowest fault. */
	COLUMN_BYTES = 1 << 5, /* Those that are certain, then one more than the rest, or 0. */
	KIND_COLUMNS = COLUMN_PART | COLUMN_MAJOR | COLUMN_STALL,
};

struct writer {
	struct buffer *out;
	struct page_model *model;
	struct trace *trace;
	struct strings names;
	struct map written; /* The hashes of `names`. */
	size_t name_bytes;
	struct buffer text;
	SIDE_TABLE(string_id) site_names;
};

/* A row of one of the page's tables, or a flame. */
struct group {
	string_id names[4]; /* These and the number tell groups apart. */
	uint64_t number;

	uint32_t id;
	double share; /* Of the faults or of the stall time, whichever is more. */
	struct cost weight;
};

typedef VECTOR(struct group) group_list;

/* Numbers go in flat arrays, which are shorter than nested ones and parse faster. */
static void add_number(struct buffer *out, uint64_t value)
{
	json_key(out, NULL);
	buffer_decimal(out, value);
}

static string_id name_of_text(struct writer *writer, const char *text)
{
	AUTO_BUFFER name = { 0 };

	if (!text)
		return 0;
	text_printable(&name, text);
	if (name.size > MAX_NAME_BYTES) {
		for (name.size = MAX_NAME_BYTES; (name.bytes[name.size] & 0xc0) == 0x80;)
			name.size--;
		buffer_text(&name, "…");
	}

	uint64_t hash = hash_bytes(name.bytes, name.size);

	if (!map_get(&writer->written, hash)) {
		if (writer->name_bytes > ALL_NAME_BYTES)
			return strings_add(&writer->names, "(left out to keep the page small)");
		writer->name_bytes += name.size;
		map_set(&writer->written, hash, true);
	}
	return strings_add(&writer->names, buffer_string(&name));
}

static void add_name(struct writer *writer, string_id id)
{
	add_number(writer->out, name_of_text(writer, trace_string(writer->trace, id)));
}

/* The function, then the variable. */
static void add_fault_names(struct writer *writer, site_id site, mapping_id mapping,
			    uint64_t address)
{
	string_id *name = SIDE_AT(&writer->site_names, &writer->model->trace->catalog.sites, site);

	if (!*name) {
		writer->text.size = 0;
		frame_name(&writer->text, writer->trace, site);
		*name = name_of_text(writer, buffer_string(&writer->text));
	}
	add_number(writer->out, *name);
	add_name(writer, page_model_variable(writer->model, mapping, address));
}

/* The difference from `*last`, with its sign in the lowest bit. */
static void add_step(struct buffer *out, uint64_t value, uint64_t *last)
{
	add_number(out, value >= *last ? (value - *last) * 2 : (*last - value) * 2 - 1);
	*last = value;
}

static void add_cells(struct writer *writer, const struct time_bins *bins, unsigned columns)
{
	struct buffer *out = writer->out;
	VECTOR(uint64_t) rows = { 0 };
	uint64_t bin = 0;

	json_number(out, "shift", bins->shift);
	json_array(out, "cells");
	VECTOR_EACH(cell, &bins->cells) {
		add_step(out, cell->bin, &bin);
		add_number(out, cell->id);
		add_number(out, cell->faults);
		if (columns & COLUMN_PART)
			add_number(out, cell->part);
		if (columns & COLUMN_MAJOR)
			add_number(out, cell->major);
		if (columns & COLUMN_STALL)
			add_number(out, cell->stall_ns);
		if (columns & COLUMN_SLOWEST)
			add_number(out, cell->held_ns + 1); /* Unmeasured wraps to 0. */
		if (columns & COLUMN_BYTES) {
			add_number(out, cell->bytes.certain);
			add_number(out, cell->bytes.may_be_larger ? 0 : cell->bytes.doubtful + 1);
		}
		if (columns & COLUMN_PLACE) {
			add_step(out, cell->row, VECTOR_AT(&rows, cell->id));
			add_fault_names(writer, cell->site, cell->mapping, cell->address);
			add_number(out, cell->cause);
		}
	}
	json_end_array(out);
	json_end_object(out);
	VECTOR_FREE(&rows);
}

static void add_folded_cells(struct writer *writer, const struct time_bins *bins,
			     const uint32_t *new_ids, uint32_t limit, unsigned columns)
{
	struct time_bins folded;

	time_bins_fold(&folded, bins, new_ids, limit);
	add_cells(writer, &folded, columns);
	time_bins_free(&folded);
}

static void open_series(struct buffer *out, const char *name)
{
	json_object(out, name);
	json_array(out, "keys");
}

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->share, a->share) ?: COMPARE(a->id, b->id);
}

static void keep_heaviest(const struct writer *writer, group_list *groups, size_t most)
{
	uint64_t faults = writer->model->stack_totals.faults, stall_ns = 0;

	for (uint32_t id = 1; id < writer->model->stack_totals.table.count; id++)
		stall_ns += stack_totals_at(&writer->model->stack_totals, id)->cost.stall_ns;
	VECTOR_EACH(group, groups)
		group->share = MAX((double)group->weight.faults / (double)MAX(faults, 1),
				   (double)group->weight.stall_ns / (double)MAX(stall_ns, 1));
	VECTOR_SORT(groups, compare_heaviest_first);
	groups->count = MIN(groups->count, most);
}

struct table_spec {
	const char *name;
	const struct time_bins *bins;
	size_t id_count;
	struct group (*group_of)(struct writer *writer, uint32_t id);
	uint32_t most;
	unsigned columns;
	unsigned names; /* How many a group has, */
	bool has_number; /* and whether its number follows them. */
};

/* The heaviest groups are numbered from 1, and 0 stands for all the others. */
static void add_table(struct writer *writer, const struct table_spec *spec)
{
	AUTO_FREE uint32_t *ids = memory_zeroed(spec->id_count, sizeof(*ids));
	CLEANUP(table_free) struct table table;
	group_list groups = { 0 };

	table_init(&table, sizeof(struct group), offsetof(struct group, id));
	VECTOR_EACH(cell, &spec->bins->cells) {
		struct group key = spec->group_of(writer, cell->id);
		struct group *group = table_at(&table, ids[cell->id] = table_intern(&table, &key));

		group->id = ids[cell->id];
		group->weight.faults += cell->faults;
		group->weight.stall_ns += cell->stall_ns;
	}
	for (uint32_t id = 1; id < table.count; id++)
		VECTOR_PUSH(&groups, *(const struct group *)table_at(&table, id));
	keep_heaviest(writer, &groups, spec->most);

	AUTO_FREE uint32_t *ranks = memory_zeroed(table.count, sizeof(*ranks));

	open_series(writer->out, spec->name);
	VECTOR_EACH(group, &groups) {
		ranks[group->id] = (uint32_t)(group - groups.items) + 1;
		for (unsigned i = 0; i < spec->names; i++)
			add_name(writer, group->names[i]);
		if (spec->has_number)
			add_number(writer->out, group->number);
	}
	json_end_array(writer->out);
	for (uint32_t id = 0; id < spec->id_count; id++)
		ids[id] = ranks[ids[id]];
	add_folded_cells(writer, spec->bins, ids, PAGE_MODEL_OTHER_CELLS, spec->columns);
	VECTOR_FREE(&groups);
}

/* One more than the thread's id, so that an unknown one is 0. */
static uint32_t thread_number(const struct task *task)
{
	return (uint32_t)task->tid + 1;
}

static struct group thread_group(struct writer *writer, uint32_t id)
{
	const struct task *task = catalog_task(&writer->trace->catalog, id);

	return (struct group){ { task->comm }, thread_number(task) };
}

static struct group code_group(struct writer *writer, uint32_t id)
{
	const struct page_model_code *code = table_at(&writer->model->code, id);

	return (struct group){ { code->caller, code->place, code->function, code->object } };
}

static struct group allocation_group(struct writer *writer, uint32_t id)
{
	const struct page_model_allocation *site = table_at(&writer->model->allocations, id);

	return (struct group){ { site->function, site->place }, site->largest };
}

static struct group memory_group(struct writer *writer, uint32_t id)
{
	const struct page_model_place *place = table_at(&writer->model->places, id);

	return (struct group){ { place->region, place->variable } };
}

/* As in "holder/4121 in mprotect", or 0. */
static string_id holder_of(struct writer *writer, const struct fault *fault)
{
	writer->text.size = 0;
	cause_add_holder(&writer->text, "", writer->trace, fault);
	return writer->text.size
		       ? catalog_add_string(&writer->trace->catalog, buffer_string(&writer->text))
		       : 0;
}

static struct group cause_group(struct writer *writer, uint32_t id)
{
	const struct page_model_reason *reason = table_at(&writer->model->reasons, id);
	struct fault fault = { .holder = reason->holder,
			       .holder_call = reason->holder_call,
			       .concluded.cause = (uint8_t)reason->cause };

	return (struct group){ { holder_of(writer, &fault) }, reason->cause };
}

/* A flame that is too small to keep is counted in its parent. The root is 0. */
static void add_flames(struct writer *writer)
{
	const struct stack_totals *totals = &writer->model->stack_totals;
	AUTO_FREE uint32_t *leaves = memory_zeroed(totals->table.count, sizeof(*leaves));
	group_list kept = { 0 };
	AUTO_FLAMES flames;

	flames_init(&flames);
	flames_add(&flames, totals, SIDE_NEW, leaves);
	flames_finish(&flames);
	for (uint32_t id = FLAME_ROOT + 1; id < flames.tree.nodes.count; id++)
		VECTOR_PUSH(&kept,
			    (struct group){ .id = id,
					    .weight = flames_at(&flames, id)->total[SIDE_NEW] });
	/* No child outranks its parent, so each comes after it. */
	keep_heaviest(writer, &kept, MAX_FLAMES);

	AUTO_FREE uint32_t *ranks = memory_zeroed(flames.tree.nodes.count, sizeof(*ranks));

	open_series(writer->out, "flames");
	VECTOR_EACH(group, &kept) {
		const struct call_node *node = flames_at(&flames, group->id);

		ranks[group->id] = (uint32_t)(group - kept.items) + 1;
		add_number(writer->out, ranks[node->parent]);
		add_number(writer->out,
			   name_of_text(writer, strings_get(&flames.names, node->function)));
		add_number(writer->out, node->flags);
	}
	json_end_array(writer->out);
	for (uint32_t id = FLAME_ROOT + 1; id < flames.tree.nodes.count; id++)
		ranks[id] = ranks[id] ?: ranks[flames_at(&flames, id)->parent];
	for (uint32_t id = 1; id < totals->table.count; id++)
		leaves[id] = ranks[leaves[id]];
	add_folded_cells(writer, &writer->model->stacks, leaves, PAGE_MODEL_STACK_CELLS,
			 COLUMN_STALL);
	VECTOR_FREE(&kept);
}

static void add_slowest(struct writer *writer)
{
	const struct page_model *model = writer->model;
	const struct catalog *catalog = &writer->trace->catalog;
	struct buffer *out = writer->out;

	json_array(out, "slowest");
	for (const struct fault *fault = model->slowest;
	     fault < model->slowest + model->slowest_count; fault++) {
		struct caller caller = fault_caller(writer->trace, fault);

		add_number(out, trace_elapsed_ns(writer->trace, fault->time_ns));
		add_number(out, fault_held_ns(fault));
		add_number(out, fault->blocked_ns + 1);
		add_number(out, fault->concluded.kind);
		add_name(writer, catalog_task(catalog, fault->task)->comm);
		add_number(out, thread_number(catalog_task(catalog, fault->task)));
		add_name(writer, catalog_mapping(catalog, fault->mapping)->region);
		add_fault_names(writer, fault->site, fault->mapping, fault->address);
		add_number(out, fault->concluded.cause);
		add_name(writer, holder_of(writer, fault));
		add_number(out, fault->delays.runqueue_ns);
		add_number(out, !!(fault->watched & WATCHED_RUNQUEUE));
		add_number(out, fault->delays.throttled_ns);
		add_number(out, !!(fault->watched & WATCHED_THROTTLE));
		add_name(writer, caller.function);
		add_name(writer, caller.place);
	}
	json_end_array(out);
}

static void add_map(struct writer *writer)
{
	const struct page_model *model = writer->model;
	struct time_bins map;

	time_bins_fold(&map, &model->map, NULL, PAGE_MODEL_MAP_CELLS);
	open_series(writer->out, "map");
	for (uint32_t band = 0; band < model->bands.count; band++) {
		add_name(writer, model->bands.items[band]);
		add_number(writer->out, time_bins_row_shift(&map, band));
	}
	json_end_array(writer->out);
	add_cells(writer, &map, COLUMN_PART | COLUMN_SLOWEST | COLUMN_PLACE);
	time_bins_free(&map);
}

void page_data_members(struct buffer *out, struct page_model *model)
{
	struct writer writer = { out, model, model->trace };
	const unsigned figures = COLUMN_MAJOR | COLUMN_STALL | COLUMN_SLOWEST | COLUMN_BYTES;
	const struct table_spec tables[] = {
		{ "threads", &model->threads, model->trace->catalog.tasks.count, thread_group,
		  MAX_THREADS, KIND_COLUMNS, 1, true },
		{ "slow", &model->causes, model->reasons.count, cause_group, MAX_TABLE_ROWS,
		  COLUMN_STALL | COLUMN_SLOWEST, 1, true },
		{ "memory", &model->memory, model->places.count, memory_group, MAX_TABLE_ROWS,
		  figures, 2 },
		{ "code", &model->by_code, model->code.count, code_group, MAX_TABLE_ROWS, figures,
		  4 },
		{ "allocations", &model->by_allocation, model->allocations.count, allocation_group,
		  MAX_TABLE_ROWS, figures, 2, true },
	};

	/* In order of need, for when names run out of room. */
	add_slowest(&writer);
	VECTOR_EACH(band, &model->bands)
		name_of_text(&writer, trace_string(model->trace, *band));
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		add_table(&writer, &tables[i]);
	open_series(out, "latency");
	json_end_array(out);
	add_folded_cells(&writer, &model->latency, NULL, PAGE_MODEL_OTHER_CELLS, KIND_COLUMNS);
	add_flames(&writer);
	add_map(&writer);
	json_key(out, "names");
	buffer_text(out, "[null");
	for (string_id id = 1; id < writer.names.texts.count; id++) {
		buffer_char(out, ',');
		text_json(out, strings_get(&writer.names, id));
	}
	json_end_array(out);
	strings_free(&writer.names);
	map_free(&writer.written);
	buffer_free(&writer.text);
	SIDE_FREE(&writer.site_names);
}
