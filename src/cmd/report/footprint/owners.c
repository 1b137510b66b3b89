#include "cmd/report/footprint/owners.h"

/* A fault goes to the first whose first field it has. */
static const struct group_by defaults[OWNER_SORTS] = {
	{ { &fields[FIELD_ALLOCATED_IN], &fields[FIELD_ALLOCATED_SOURCE] }, 2 },
	{ { &fields[FIELD_CALLER], &fields[FIELD_CALLER_SOURCE] }, 2 },
	{ { &fields[FIELD_FUNCTION], &fields[FIELD_OBJECT] }, 2 },
	{ { &fields[FIELD_REGION] }, 1 },
};

void owners_request(const struct group_by *by, struct field_request *request)
{
	struct field_request all = { 0 };

	group_by_request(by, request);
	for (size_t sort = 0; !by->count && sort < OWNER_SORTS; sort++)
		group_by_request(&defaults[sort], &all);
	request->shown |= all.named;
}

void owners_init(struct owners *owners, struct trace *trace, const struct group_by *by)
{
	*owners = (struct owners){ .sorts = by->count ? 1 : OWNER_SORTS, .by_shape = true };
	for (size_t sort = 0; sort < owners->sorts; sort++)
		owners->groupings[sort] = grouping_create(trace, by->count ? by : &defaults[sort]);
	for (size_t i = 0; i < by->count; i++)
		owners->by_shape &= by->fields[i]->by_shape;
}

void owners_free(struct owners *owners)
{
	for (size_t sort = 0; sort < owners->sorts; sort++)
		grouping_destroy(owners->groupings[sort]);
	VECTOR_FREE(&owners->rows);
}

uint32_t owners_find(struct owners *owners, const struct fault *fault)
{
	struct trace *trace = grouping_trace(owners->groupings[0]);
	uint32_t sort = 0;
	uint64_t value;

	while (sort + 1 < owners->sorts && !defaults[sort].fields[0]->get(trace, fault, &value))
		sort++;
	return grouping_row_of(owners->groupings[sort], fault) * OWNER_SORTS + sort;
}

static int compare_rows(const void *left, const void *right)
{
	const struct owner_row *a = left, *b = right;

	return COMPARE(private_bytes_at_most(b->bytes), private_bytes_at_most(a->bytes))
		       ?: COMPARE(a->sort, b->sort) ?: COMPARE(a->row, b->row);
}

void owners_rank(struct owners *owners, const struct tally *tally)
{
	VECTOR(struct private_bytes) by_owner = { 0 };

	VECTOR_RESERVE(&by_owner, OWNER_SORTS);
	for (uint32_t id = 1; id < tally->lots.count; id++) {
		const struct lot *lot = table_at(&tally->lots, id);
		struct private_bytes *sum = VECTOR_AT(&by_owner, lot->owner);

		*(lot->is_doubtful ? &sum->doubtful : &sum->certain) +=
			lot_bytes_at_peak(tally, lot);
	}
	for (size_t sort = 0; sort < owners->sorts; sort++) {
		struct group_rows rows = grouping_rank(owners->groupings[sort], FIGURES, 0);

		VECTOR_EACH(row, &rows) {
			struct private_bytes bytes =
				*VECTOR_AT(&by_owner, (size_t)row->id * OWNER_SORTS + sort);

			if (private_bytes_at_most(bytes))
				VECTOR_PUSH(&owners->rows, (struct owner_row){ sort, row, bytes });
		}
	}
	VECTOR_FREE(&by_owner);
	VECTOR_SORT(&owners->rows, compare_rows);
}
