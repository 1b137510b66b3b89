#include "cmd/export/html/model.h"

#include "symbol/callers.h"
#include "symbol/names.h"

/* From the start of its file, if it has one, so that every process's faults on it line up. */
static uint64_t position_of(const struct mapping *mapping, uint64_t address)
{
	if (mapping->flags & MAPPING_LOADED)
		return address - mapping->bias;
	return mapping_has_file(mapping) ? mapping_file_offset(mapping, address) : address;
}

static uint32_t band_of(struct page_model *model, mapping_id id)
{
	struct catalog *catalog = &model->trace->catalog;
	uint32_t *band = SIDE_AT(&model->mapping_bands, &model->trace->catalog.mappings, id);

	if (*band)
		return *band - 1;

	const struct mapping *mapping = catalog_mapping(catalog, id);
	string_id name = mapping->type == REGION_THREAD_STACK
				 ? catalog_add_string(catalog, "[thread stacks]")
				 : mapping->region ?: catalog_add_string(catalog, "[unknown]");

	if (!map_get(&model->band_ids, name) && model->bands.count >= PAGE_MODEL_MAX_BANDS - 1)
		name = catalog_add_string(catalog, "[later regions]");
	if (!map_get(&model->band_ids, name)) {
		VECTOR_PUSH(&model->bands, name);
		map_set(&model->band_ids, name, model->bands.count);
	}
	*band = (uint32_t)map_get(&model->band_ids, name);
	return *band - 1;
}

string_id page_model_variable(const struct page_model *model, mapping_id mapping, uint64_t address)
{
	struct data_name name = names_data(model->trace->names, mapping, address);

	return name.variable.name ?: name.section;
}

static uint32_t place_of(struct page_model *model, const struct mapping *mapping,
			 const struct fault *fault)
{
	struct page_model_place place = { .region = mapping->region };

	if (mapping->flags & MAPPING_LOADED) {
		place.variable = page_model_variable(model, fault->mapping, fault->address);
		return table_intern(&model->places, &place);
	}

	uint32_t *id =
		SIDE_AT(&model->plain_places, &model->trace->catalog.mappings, fault->mapping);

	if (!*id)
		*id = table_intern(&model->places, &place);
	return *id;
}

static uint32_t code_of(struct page_model *model, const struct fault *fault)
{
	struct caller caller = fault_caller(model->trace, fault);
	struct code_name name = names_code(model->trace->names, fault->site);

	return table_intern(&model->code, &(struct page_model_code){ caller.function, caller.place,
								     name.function, name.object });
}

static uint32_t allocation_of(struct page_model *model, const struct fault *fault)
{
	struct caller caller = stack_caller(model->trace, fault->allocation);
	uint32_t id =
		table_intern(&model->allocations,
			     &(struct page_model_allocation){ caller.function, caller.place });
	struct page_model_allocation *allocation = table_at(&model->allocations, id);

	allocation->largest = MAX(allocation->largest, fault->allocation_size);
	return id;
}

static uint32_t reason_of(struct page_model *model, const struct fault *fault)
{
	struct page_model_reason reason = { fault->concluded.cause, fault_holder(fault),
					    fault_holder_call(fault) };

	return table_intern(&model->reasons, &reason);
}

/* Buckets begin at 1, 1.5, 2, 3, 5 and 7 times each power of ten. */
static uint32_t latency_bucket(uint64_t duration_ns)
{
	static const uint8_t tenths[] = { 15, 20, 30, 50, 70 };
	enum { LAST_DECADE = 12 * 6 };

	uint32_t bucket = 0;
	uint64_t decade = 1;

	for (; duration_ns >= decade * 10 && bucket < LAST_DECADE; decade *= 10)
		bucket += (uint32_t)COUNT_OF(tenths) + 1;
	for (size_t i = 0; i < COUNT_OF(tenths); i++)
		bucket += duration_ns >= (decade * tenths[i] + 9) / 10;
	return bucket;
}

static void note_if_slow(struct page_model *model, const struct fault *fault)
{
	struct fault *heap = model->slowest;
	uint64_t held_ns = fault_held_ns(fault);
	size_t at = 0;

	if (model->slowest_count < PAGE_MODEL_SLOWEST) {
		for (at = model->slowest_count++;
		     at && fault_held_ns(&heap[(at - 1) / 2]) > held_ns; at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
	} else if (held_ns > fault_held_ns(&heap[0])) {
		for (size_t child; (child = 2 * at + 1) < PAGE_MODEL_SLOWEST; at = child) {
			child += child + 1 < PAGE_MODEL_SLOWEST &&
				 fault_held_ns(&heap[child + 1]) < fault_held_ns(&heap[child]);
			if (fault_held_ns(&heap[child]) >= held_ns)
				break;
			heap[at] = heap[child];
		}
	} else {
		return;
	}
	heap[at] = *fault;
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct page_model *model = CONTAINER_OF(sink, struct page_model, sink);
	struct trace *trace = model->trace;
	int page_shift = __builtin_ctzll(trace_page_size(trace));
	uint32_t code = 0;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
		uint64_t ns = trace_elapsed_ns(trace, fault->time_ns);
		const struct cell one = cell_of_fault(trace, fault);

		if (!(fault->evidence & EVIDENCE_NO_ADDRESS))
			time_bins_add(&model->map, ns, band_of(model, fault->mapping),
				      fault->concluded.kind,
				      position_of(mapping, fault->address) >> page_shift, &one);
		time_bins_add(&model->threads, ns, fault->task, fault->concluded.kind, 0, &one);
		time_bins_add(&model->stacks, ns, stack_totals_add(&model->stack_totals, fault), 0,
			      0, &one);
		time_bins_add(&model->memory, ns, place_of(model, mapping, fault), 0, 0, &one);
		if (!code || !fault_shapes_equal(&fault->shape, &fault[-1].shape))
			code = code_of(model, fault);
		time_bins_add(&model->by_code, ns, code, 0, 0, &one);
		if (fault->allocation)
			time_bins_add(&model->by_allocation, ns, allocation_of(model, fault), 0, 0,
				      &one);
		if (fault->duration_ns == UNMEASURED)
			continue;
		time_bins_add(&model->latency, ns, latency_bucket(fault_held_ns(fault)),
			      fault->concluded.kind, 0, &one);
		note_if_slow(model, fault);
		if (fault->concluded.cause)
			time_bins_add(&model->causes, ns, reason_of(model, fault), 0, 0, &one);
	}
	return NULL;
}

struct page_model *page_model_create(struct trace *trace)
{
	struct page_model *model = NEW(struct page_model);

	model->sink.faults = add_faults;
	model->trace = trace;
	stack_totals_init(&model->stack_totals, trace, false);
	table_init(&model->places, sizeof(struct page_model_place),
		   sizeof(struct page_model_place));
	table_init(&model->code, sizeof(struct page_model_code), sizeof(struct page_model_code));
	table_init(&model->allocations, sizeof(struct page_model_allocation),
		   offsetof(struct page_model_allocation, largest));
	table_init(&model->reasons, sizeof(struct page_model_reason),
		   sizeof(struct page_model_reason));
	time_bins_init(&model->map, PAGE_MODEL_MAP_CELLS);
	time_bins_init(&model->threads, PAGE_MODEL_OTHER_CELLS);
	time_bins_init(&model->latency, PAGE_MODEL_OTHER_CELLS);
	time_bins_init(&model->stacks, PAGE_MODEL_STACK_CELLS);
	time_bins_init(&model->by_code, PAGE_MODEL_STACK_CELLS);
	time_bins_init(&model->by_allocation, PAGE_MODEL_OTHER_CELLS);
	time_bins_init(&model->memory, PAGE_MODEL_OTHER_CELLS);
	time_bins_init(&model->causes, PAGE_MODEL_OTHER_CELLS);
	return model;
}

void page_model_destroy(struct page_model *model)
{
	stack_totals_free(&model->stack_totals);
	table_free(&model->places);
	table_free(&model->code);
	table_free(&model->allocations);
	table_free(&model->reasons);
	SIDE_FREE(&model->plain_places);
	VECTOR_FREE(&model->bands);
	SIDE_FREE(&model->mapping_bands);
	map_free(&model->band_ids);
	time_bins_free(&model->map);
	time_bins_free(&model->threads);
	time_bins_free(&model->latency);
	time_bins_free(&model->stacks);
	time_bins_free(&model->by_code);
	time_bins_free(&model->by_allocation);
	time_bins_free(&model->memory);
	time_bins_free(&model->causes);
	free(model);
}
