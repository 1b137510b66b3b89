#include "query/grouping.h"

#include "query/namesakes.h"
#include "query/stack_weights.h"

enum { REMEMBERED_ROWS = 1024, NOTABLE_PERCENT = 5 };

/* A record of `rows` is a key, then this. A key is the `known` bits, then each field's value. */
struct sums {
	uint64_t faults;
	uint64_t untyped; /* Not known to be major or not. */
	uint64_t major;
	uint64_t unfinished;
	uint64_t refaults;
	uint64_t unjudged; /* Not known to be refaults or not. */
	bool has_firsts; /* Some are no refaults only because the input showed no earlier fault. */
	uint64_t pages;
	struct private_bytes bytes;
	uint64_t stall_ns;
	uint64_t longest_ns; /* Plus one; 0 while no fault was timed. */
	struct quantiles durations;
};

/* The row that faults of one shape went to, which saves asking each field again. */
struct remembered {
	struct fault_shape shape;
	struct sums *sums;
	uint32_t id;
};

struct grouping {
	struct sink sink;
	struct trace *trace;
	struct group_by by;
	struct table rows;
	struct page_set pages; /* Each row owns a set. */
	struct remembered *remembered; /* NULL where faults that are alike may differ in row. */
	bool by_stack;
	struct stack_weights weights;
	struct namesakes namesakes;
	enum figure order;
	VECTOR(struct group_row) ranked;
};

static struct sums *sums_of(const struct grouping *grouping, uint32_t id)
{
	return (void *)((char *)table_at(&grouping->rows, id) + grouping->rows.key_size);
}

static uint32_t look_up(struct grouping *grouping, const struct fault *fault)
{
	const struct group_by *by = &grouping->by;
	uint64_t key[1 + MAX_GROUP_FIELDS];

	key[0] = 0;
	for (size_t i = 0; i < by->count; i++) {
		uint64_t value = 0;
		bool known = by->fields[i]->get(grouping->trace, fault, &value);

		if (by->interval_ns && by->fields[i] == &fields[FIELD_TIME])
			value -= value % by->interval_ns;
		key[0] |= (uint64_t)known << i;
		key[1 + i] = known ? namesakes_key(&grouping->namesakes, grouping->trace,
						   by->fields[i], fault, value)
				   : 0;
	}
	return table_intern(&grouping->rows, key);
}

static inline struct sums *find_row(struct grouping *grouping, const struct fault *fault,
				    uint32_t *id)
{
	if (!grouping->remembered) {
		*id = look_up(grouping, fault);
		return sums_of(grouping, *id);
	}

	/* A collision only evicts, so the hash needn't cover every member. */
	uint64_t mixed = (fault->task | (uint64_t)fault->site << 32) * 31 +
			 (fault->mapping | (uint64_t)fault->stack << 32) * 257 +
			 (fault->short_stack | (uint64_t)fault->allocation << 32) * 1021 +
			 (uint64_t)(uint32_t)fault->cpu * 8191 +
			 (uint64_t)fault->concluded.kind * 131071 + fault->concluded.refault;
	struct remembered *slot =
		&grouping->remembered[(mixed * 0x9e3779b97f4a7c15ULL >> 54) % REMEMBERED_ROWS];

	if (!slot->id || !fault_shapes_equal(&slot->shape, &fault->shape)) {
		slot->shape = fault->shape;
		slot->id = look_up(grouping, fault);
		slot->sums = sums_of(grouping, slot->id);
	}
	*id = slot->id;
	return slot->sums;
}

static inline struct sums *row_of(struct grouping *grouping, const struct fault *fault,
				  uint32_t *id)
{
	if (!grouping->by_stack)
		return find_row(grouping, fault, id);

	struct fault counted = *fault;

	counted.stack = stack_weights_choose(&grouping->weights, grouping->trace, fault);
	return find_row(grouping, &counted, id);
}

static void add_durations(struct sums *sums, const struct fault *faults, size_t count,
			  bool percentiles)
{
	uint64_t total_ns = 0, longest_ns = sums->longest_ns;

	for (size_t i = 0; i < count; i++) {
		uint64_t held_ns = fault_held_ns(&faults[i]);

		if (held_ns == UNMEASURED)
			continue;
		total_ns += held_ns;
		longest_ns = MAX(longest_ns, held_ns + 1);
		if (percentiles)
			quantiles_add(&sums->durations, held_ns);
	}
	sums->stall_ns += total_ns * faults->weight;
	sums->longest_ns = longest_ns;
}

static uint64_t count_new_pages(struct grouping *grouping, uint32_t id, const struct fault *faults,
				size_t count)
{
	const struct task *task = catalog_task(&grouping->trace->catalog, faults->task);
	struct page_scale scale = page_scale_by_backing(grouping->trace, faults);
	uint64_t pages = 0;

	for (size_t i = 0; i < count; i++)
		pages +=
			page_set_add(&grouping->pages, task, id, page_at(scale, faults[i].address));
	return pages;
}

static uint32_t add_run(struct grouping *grouping, const struct fault *faults, size_t count)
{
	uint64_t weight = (uint64_t)faults->weight * count;
	uint32_t id;
	struct sums *sums = row_of(grouping, faults, &id);

	sums->faults += weight;
	if (faults->type == FAULT_MAJOR)
		sums->major += weight;
	else if (faults->type == FAULT_UNKNOWN)
		sums->untyped += weight;
	else if (faults->type == FAULT_UNFINISHED)
		sums->unfinished += weight;
	if (faults->concluded.refault == REFAULT_YES)
		sums->refaults += weight;
	else if (faults->concluded.refault == REFAULT_UNKNOWN && faults->type != FAULT_UNFINISHED)
		sums->unjudged += weight;
	else if (!faults->concluded.recurrence && !(faults->evidence & EVIDENCE_PRESENT))
		sums->has_firsts = true;
	private_bytes_add(&sums->bytes, fault_private_bytes(grouping->trace, faults), count);
	add_durations(sums, faults, count, !grouping->by.no_percentiles);
	if (!grouping->by.no_pages && !(faults->evidence & EVIDENCE_NO_ADDRESS))
		sums->pages += count_new_pages(grouping, id, faults, count);
	return id;
}

uint32_t grouping_add(struct grouping *grouping, const struct fault *fault)
{
	return add_run(grouping, fault, 1);
}

uint32_t grouping_row_of(struct grouping *grouping, const struct fault *fault)
{
	uint32_t id;

	row_of(grouping, fault, &id);
	return id;
}

void grouping_add_run(struct grouping *grouping, const struct fault *faults, size_t count)
{
	size_t step = grouping->remembered ? count : 1;

	for (size_t i = 0; i < count; i += step)
		add_run(grouping, faults + i, step);
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	for (size_t i = 0, length; i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		grouping_add_run(CONTAINER_OF(sink, struct grouping, sink), faults + i, length);
	}
	return NULL;
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct grouping *grouping = CONTAINER_OF(sink, struct grouping, sink);

	page_set_notice(&grouping->pages, &grouping->trace->catalog, notice);
	return NULL;
}

struct grouping *grouping_create(struct trace *trace, const struct group_by *by)
{
	struct grouping *grouping = NEW(struct grouping);
	size_t key_size = (1 + by->count) * sizeof(uint64_t);
	bool per_fault = false;

	grouping->sink = (struct sink){ .faults = add_faults, .notice = take_notice };
	grouping->trace = trace;
	grouping->by = *by;
	grouping->by_stack = group_by_has(by, FIELD_STACK);
	table_init(&grouping->rows, key_size + sizeof(struct sums), key_size);
	for (size_t i = 0; i < by->count; i++)
		per_fault |= !by->fields[i]->by_shape;
	if (!per_fault)
		grouping->remembered = memory_zeroed(REMEMBERED_ROWS, sizeof(struct remembered));
	return grouping;
}

void grouping_destroy(struct grouping *grouping)
{
	if (!grouping)
		return;
	for (uint32_t id = 1; id < grouping->rows.count; id++)
		quantiles_free(&sums_of(grouping, id)->durations);
	table_free(&grouping->rows);
	page_set_free(&grouping->pages);
	stack_weights_free(&grouping->weights);
	namesakes_free(&grouping->namesakes);
	VECTOR_FREE(&grouping->ranked);
	free(grouping->remembered);
	free(grouping);
}

struct trace *grouping_trace(const struct grouping *grouping)
{
	return grouping->trace;
}

const struct group_by *grouping_by(const struct grouping *grouping)
{
	return &grouping->by;
}

struct sink *grouping_sink(struct grouping *grouping)
{
	return &grouping->sink;
}

static uint64_t only_if(bool measured, uint64_t figure)
{
	return measured ? figure : UNMEASURED;
}

static struct group_row settle_row(const struct grouping *grouping, uint32_t id)
{
	const uint64_t *key = table_at(&grouping->rows, id);
	struct sums *sums = sums_of(grouping, id);
	struct group_row row = { .id = id, .known = key[0], .values = key + 1 };
	/* A sample's faults can be scaled up, but not the pages that they fell on. */
	bool every_fault = !trace_lacks(grouping->trace, GAP_SAMPLED);
	bool knows_major = !trace_lacks(grouping->trace, GAP_NO_MAJOR) &&
			   sums->untyped * 2 <= (sums->major ? sums->faults : 0);
	/* Some gaps show only at the end of the input, after its faults were judged. */
	bool knows_refaults =
		sums->refaults ||
		(!sums->unjudged &&
		 !(sums->has_firsts && trace_lacks(grouping->trace, GAPS_BETWEEN_FAULTS)));

	row.figures[FIGURE_FAULTS] = sums->faults;
	row.figures[FIGURE_MAJOR] = only_if(knows_major, sums->major);
	row.figures[FIGURE_REFAULTS] = only_if(every_fault && knows_refaults, sums->refaults);
	row.figures[FIGURE_PAGES] = only_if(every_fault && sums->pages, sums->pages);
	row.figures[FIGURE_STALL] = only_if(sums->longest_ns, sums->stall_ns);
	row.figures[FIGURE_P50] = quantiles_at(&sums->durations, 50);
	row.figures[FIGURE_P99] = quantiles_at(&sums->durations, 99);
	row.figures[FIGURE_MAX] = only_if(sums->longest_ns, sums->longest_ns - 1);
	row.figures[FIGURE_BYTES] = private_bytes_known(sums->bytes);
	row.figures[FIGURE_MOST_BYTES] = private_bytes_at_most(sums->bytes);
	return row;
}

static int compare_values(const struct grouping *grouping, const struct group_row *a,
			  const struct group_row *b)
{
	for (size_t i = 0; i < grouping->by.count; i++) {
		const struct field *field = grouping->by.fields[i];

		if (group_row_knows(a, i) != group_row_knows(b, i))
			return group_row_knows(a, i) ? -1 : 1;
		if (a->values[i] == b->values[i])
			continue;
		if (field->type != VALUE_TEXT && field->type != VALUE_WORD)
			return COMPARE(a->values[i], b->values[i]);
		return strcmp(field_text(grouping->trace, field, a->values[i]),
			      field_text(grouping->trace, field, b->values[i]));
	}
	return 0;
}

static uint64_t rank_of(const struct group_row *row, enum figure order)
{
	if (order == FIGURE_BYTES && row->figures[order] == UNMEASURED)
		order = FIGURE_MOST_BYTES;
	/* Adding one takes UNMEASURED round to 0, below every figure. */
	return row->figures[order] + 1;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct grouping *grouping = context;
	const struct group_row *a = left, *b = right;
	enum figure order = grouping->order;

	if (order == FIGURES)
		return compare_values(grouping, a, b);
	return COMPARE(rank_of(b, order), rank_of(a, order))
		       ?: COMPARE(b->figures[FIGURE_FAULTS], a->figures[FIGURE_FAULTS])
				  ?: compare_values(grouping, a, b);
}

static void keep_best(struct grouping *grouping, size_t top)
{
	if (grouping->ranked.count)
		qsort_r(grouping->ranked.items, grouping->ranked.count, sizeof(struct group_row),
			compare_rows, grouping);
	if (top && grouping->ranked.count > top)
		grouping->ranked.count = top;
}

static bool is_ranked(const struct grouping *grouping, uint32_t id)
{
	VECTOR_EACH(row, &grouping->ranked)
		if (row->id == id)
			return true;
	return false;
}

/*
 * A fault that ends in a signal has no duration, and is neither major nor a refault, however much
 * it costs. So rows that hold a notable share of all faults as such take the last places, up to
 * half.
 */
static void admit_unfinished(struct grouping *grouping, uint64_t all_faults)
{
	uint64_t least = all_faults / (100 / NOTABLE_PERCENT) + 1;
	struct group_row *rows = grouping->ranked.items;
	size_t count = grouping->ranked.count;

	for (size_t place = count; place-- > count - count / 2;) {
		uint64_t most = MAX(least - 1, sums_of(grouping, rows[place].id)->unfinished);
		uint32_t best = 0;
		for (uint32_t id = 1; id < grouping->rows.count; id++) {
			if (sums_of(grouping, id)->unfinished > most && !is_ranked(grouping, id)) {
				most = sums_of(grouping, id)->unfinished;
				best = id;
			}
		}
		if (!best && most < least)
			return;
		if (best)
			rows[place] = settle_row(grouping, best);
	}
}

struct group_rows grouping_rank(struct grouping *grouping, enum figure order, size_t top)
{
	enum { SPARE_ROWS = 1024 };
	struct group_rows rows = { .all = grouping->rows.count - 1, .stall_ns = UNMEASURED };

	grouping->order = order;
	grouping->ranked.count = 0;
	for (uint32_t id = 1; id < grouping->rows.count; id++) {
		struct group_row row = settle_row(grouping, id);
		uint64_t stall_ns = row.figures[FIGURE_STALL];

		rows.faults += row.figures[FIGURE_FAULTS];
		private_bytes_add(&rows.bytes, sums_of(grouping, id)->bytes, 1);
		if (stall_ns != UNMEASURED)
			rows.stall_ns =
				stall_ns + (rows.stall_ns == UNMEASURED ? 0 : rows.stall_ns);
		VECTOR_PUSH(&grouping->ranked, row);
		if (top && grouping->ranked.count > SPARE_ROWS && grouping->ranked.count / 2 > top)
			keep_best(grouping, top);
	}
	keep_best(grouping, top);
	if (rows.all > grouping->ranked.count && order != FIGURES && order != FIGURE_FAULTS) {
		admit_unfinished(grouping, rows.faults);
		keep_best(grouping, top);
	}
	rows.items = grouping->ranked.items;
	rows.count = grouping->ranked.count;
	namesakes_label(&grouping->namesakes, grouping->trace, &grouping->by, &grouping->rows,
			rows);
	return rows;
}
