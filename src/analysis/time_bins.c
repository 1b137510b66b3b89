#include "analysis/time_bins.h"

enum { FIRST_SHIFT = 10, LAST_SHIFT = 63, FEW_BINS = 128, BINS_PER_ROW = 2 };

void time_bins_init(struct time_bins *bins, uint32_t limit)
{
	*bins = (struct time_bins){ .shift = FIRST_SHIFT, .limit = limit };
	table_init(&bins->cells, sizeof(struct cell), offsetof(struct cell, faults));
}

void time_bins_free(struct time_bins *bins)
{
	table_free(&bins->cells);
	VECTOR_FREE(&bins->row_shifts);
}

static inline void merge(struct cell *cell, const struct cell *more)
{
	/* Adding one puts UNMEASURED below any duration. */
	if (!cell->faults || more->duration_ns + 1 > cell->duration_ns + 1) {
		cell->duration_ns = more->duration_ns;
		cell->address = more->address;
		cell->site = more->site;
		cell->mapping = more->mapping;
	}
	cell->faults += more->faults;
	cell->major += more->major;
	cell->stall_ns += more->stall_ns;
}

static struct cell *find_cell(struct time_bins *bins, const struct cell *key)
{
	return table_at(&bins->cells, table_intern(&bins->cells, key));
}

/* Which ids have so many rows, beside the bins, that merging rows loses less than merging bins. */
static bool choose_tall_ids(const struct time_bins *bins, uint8_t *steps)
{
	AUTO_FREE uint64_t *rows = memory_zeroed(bins->row_shifts.count + 1, sizeof(*rows));
	uint64_t most = (bins->last_ns >> bins->shift) / BINS_PER_ROW + 1;
	struct map seen = { 0 };
	bool any = false;

	for (uint32_t i = 1; i < bins->cells.count && bins->row_shifts.count; i++) {
		const struct cell *cell = time_bins_at(bins, i);
		size_t before = seen.count;

		if (cell->id >= bins->row_shifts.count || steps[cell->id])
			continue;
		map_set(&seen, hash_word(cell->row) + cell->id, true);
		rows[cell->id] += seen.count - before;
		if (rows[cell->id] > most && bins->row_shifts.items[cell->id] < LAST_SHIFT)
			steps[cell->id] = 1;
		any |= steps[cell->id];
	}
	map_free(&seen);
	return any;
}

/* Halves the resolution, of time or of some ids' rows. False if there are too few bins for that. */
static bool coarsen(struct time_bins *bins, uint64_t fewest_bins)
{
	AUTO_FREE uint8_t *steps = memory_zeroed(bins->row_shifts.count + 1, 1);
	unsigned time_step = !choose_tall_ids(bins, steps);
	struct table old = bins->cells;

	if (time_step && (bins->last_ns >> bins->shift < fewest_bins || bins->shift == LAST_SHIFT))
		return false;
	table_init(&bins->cells, old.record_size, old.key_size);
	for (uint32_t i = 1; i < old.count; i++) {
		struct cell cell = *(const struct cell *)table_at(&old, i);

		cell.bin >>= time_step;
		cell.row >>= steps[MIN(cell.id, bins->row_shifts.count)];
		merge(find_cell(bins, &cell), &cell);
	}
	table_free(&old);
	for (size_t id = 0; id < bins->row_shifts.count; id++)
		bins->row_shifts.items[id] += steps[id];
	bins->shift += time_step;
	bins->recent = NULL;
	return true;
}

void time_bins_add(struct time_bins *bins, uint64_t elapsed_ns, uint32_t id, uint32_t part,
		   uint64_t row, const struct fault *fault)
{
	struct cell one = { .bin = elapsed_ns >> bins->shift,
			    .row = row ? row >> *VECTOR_AT(&bins->row_shifts, id) : 0,
			    .id = id,
			    .part = part,
			    .faults = fault->weight,
			    .major = fault->type == FAULT_MAJOR ? fault->weight : 0,
			    .stall_ns = fault_stall_ns(fault),
			    .duration_ns = fault->duration_ns,
			    .address = fault->address,
			    .site = fault->site,
			    .mapping = fault->mapping };
	struct cell *cell = bins->recent;

	if (!cell || cell->bin != one.bin || cell->row != one.row || cell->id != id ||
	    cell->part != part)
		cell = bins->recent = find_cell(bins, &one);
	merge(cell, &one);
	bins->last_ns = MAX(bins->last_ns, elapsed_ns);
	if (bins->cells.count <= bins->limit)
		return;
	while (bins->cells.count > bins->limit / 4 * 3)
		if (!coarsen(bins, FEW_BINS))
			bins->limit *= 2;
}

void time_bins_fold(struct time_bins *to, const struct time_bins *from, const uint32_t *new_ids,
		    uint32_t limit)
{
	time_bins_init(to, limit);
	to->shift = from->shift;
	to->last_ns = from->last_ns;
	VECTOR_EACH(shift, &from->row_shifts)
		VECTOR_PUSH(&to->row_shifts, *shift);
	for (uint32_t i = 1; i < from->cells.count; i++) {
		struct cell cell = *time_bins_at(from, i);

		cell.id = new_ids ? new_ids[cell.id] : cell.id;
		merge(find_cell(to, &cell), &cell);
	}
	while (to->cells.count > limit && coarsen(to, 1))
		continue;
}
