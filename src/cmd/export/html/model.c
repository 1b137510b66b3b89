#include "cmd/export/html/model.h"

/* From the start of its file, if it has one, so that every process's faults on it line up. */
static uint64_t position_of(const struct mapping *mapping, uint64_t address)
{
	if (mapping->flags & MAPPING_LOADED)
		return address - mapping->bias;
	return mapping_has_file(mapping) ? mapping_file_offset(mapping, address) : address;
}

static uint32_t band_of(struct atlas *atlas, mapping_id id)
{
	struct catalog *catalog = &atlas->trace->catalog;
	uint32_t *band = VECTOR_AT(&atlas->mapping_bands, id);

	if (*band)
		return *band - 1;

	const struct mapping *mapping = catalog_mapping(catalog, id);
	string_id name = mapping->type == REGION_THREAD_STACK
				 ? catalog_add_string(catalog, "[thread stacks]")
				 : mapping->region ?: catalog_add_string(catalog, "[unknown]");

	if (!map_get(&atlas->band_ids, name) && atlas->bands.count >= ATLAS_MAX_BANDS - 1)
		name = catalog_add_string(catalog, "[later regions]");
	if (!map_get(&atlas->band_ids, name)) {
		VECTOR_PUSH(&atlas->bands, name);
		map_set(&atlas->band_ids, name, atlas->bands.count);
	}
	*band = (uint32_t)map_get(&atlas->band_ids, name);
	return *band - 1;
}

string_id atlas_variable(const struct atlas *atlas, mapping_id mapping, uint64_t address)
{
	struct data_name name = names_data(atlas->trace->names, mapping, address);

	return name.variable.name ?: name.section;
}

static uint32_t place_of(struct atlas *atlas, const struct mapping *mapping,
			 const struct fault *fault)
{
	struct atlas_place place = { .region = mapping->region };

	if (mapping->flags & MAPPING_LOADED) {
		place.variable = atlas_variable(atlas, fault->mapping, fault->address);
		return table_intern(&atlas->places, &place);
	}

	uint32_t *id = VECTOR_AT(&atlas->plain_places, fault->mapping);

	if (!*id)
		*id = table_intern(&atlas->places, &place);
	return *id;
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

static void note_if_slow(struct atlas *atlas, const struct fault *fault)
{
	struct fault *heap = atlas->slowest;
	size_t at = 0;

	if (atlas->slowest_count < ATLAS_SLOWEST) {
		for (at = atlas->slowest_count++;
		     at && heap[(at - 1) / 2].duration_ns > fault->duration_ns; at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
	} else if (fault->duration_ns > heap[0].duration_ns) {
		for (size_t child; (child = 2 * at + 1) < ATLAS_SLOWEST; at = child) {
			child += child + 1 < ATLAS_SLOWEST &&
				 heap[child + 1].duration_ns < heap[child].duration_ns;
			if (heap[child].duration_ns >= fault->duration_ns)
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
	struct atlas *atlas = CONTAINER_OF(sink, struct atlas, sink);
	struct trace *trace = atlas->trace;
	int page_shift = __builtin_ctzll(trace_page_size(trace));

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
		uint64_t ns = trace_elapsed_ns(trace, fault->time_ns);

		if (!(fault->evidence & EVIDENCE_NO_ADDRESS))
			time_bins_add(&atlas->map, ns, band_of(atlas, fault->mapping), fault->kind,
				      position_of(mapping, fault->address) >> page_shift, fault);
		time_bins_add(&atlas->threads, ns, fault->task, fault->kind, 0, fault);
		time_bins_add(&atlas->stacks, ns, stack_totals_add(&atlas->stack_totals, fault), 0,
			      0, fault);
		time_bins_add(&atlas->memory, ns, place_of(atlas, mapping, fault), 0, 0, fault);
		if (fault->duration_ns == UNMEASURED)
			continue;
		time_bins_add(&atlas->latency, ns, latency_bucket(fault->duration_ns), fault->kind,
			      0, fault);
		note_if_slow(atlas, fault);
	}
	return NULL;
}

struct atlas *atlas_create(struct trace *trace)
{
	struct atlas *atlas = NEW(struct atlas);

	atlas->sink.faults = add_faults;
	atlas->trace = trace;
	stack_totals_init(&atlas->stack_totals, trace, false);
	table_init(&atlas->places, sizeof(struct atlas_place), sizeof(struct atlas_place));
	time_bins_init(&atlas->map, ATLAS_MAP_CELLS);
	time_bins_init(&atlas->threads, ATLAS_OTHER_CELLS);
	time_bins_init(&atlas->latency, ATLAS_OTHER_CELLS);
	time_bins_init(&atlas->stacks, ATLAS_STACK_CELLS);
	time_bins_init(&atlas->memory, ATLAS_OTHER_CELLS);
	return atlas;
}

void atlas_destroy(struct atlas *atlas)
{
	stack_totals_free(&atlas->stack_totals);
	table_free(&atlas->places);
	VECTOR_FREE(&atlas->plain_places);
	VECTOR_FREE(&atlas->bands);
	VECTOR_FREE(&atlas->mapping_bands);
	map_free(&atlas->band_ids);
	time_bins_free(&atlas->map);
	time_bins_free(&atlas->threads);
	time_bins_free(&atlas->latency);
	time_bins_free(&atlas->stacks);
	time_bins_free(&atlas->memory);
	free(atlas);
}
