#include "cmd/export/html/time_bins.h"

enum { FIRST_SHIFT = 10, LAST_SHIFT = 63, FEW_BINS = 128, BINS_PER_ROW = 2, FIRST_SLOTS = 64 };

static void clear_slots(struct time_bins *bins, size_t count)
{
	free(bins->slots);
	bins->slots = memory_zeroed(count, sizeof(*bins->slots));
	bins->slot_mask = count - 1;
}

void time_bins_init(struct time_bins *bins, uint32_t limit)
{
	*bins = (struct time_bins){ .shift = FIRST_SHIFT, .limit = limit };
	clear_slots(bins, FIRST_SLOTS);
}

void time_bins_free(struct time_bins *bins)
{
	VECTOR_FREE(&bins->cells);
	free(bins->slots);
	VECTOR_FREE(&bins->row_shifts);
}

static inline void merge(struct cell *cell, const struct cell *more)
{
	/* Adding one puts UNMEASURED below any duration. */
	if (more->held_ns + 1 > cell->held_ns + 1) {
		cell->held_ns = more->held_ns;
		cell->address = more->address;
		cell->site = more->site;
		cell->mapping = more->mapping;
		cell->cause = more->cause;
	}
	cell->faults += more->faults;
	cell->major += more->major;
	cell->stall_ns += more->stall_ns;
	private_bytes_add(&cell->bytes, more->bytes, 1);
}

static inline bool same_key(const struct cell *a, const struct cell *b)
{
	return a->row == b->row && a->id == b->id && a->part == b->part && a->bin == b->bin;
}

static inline uint32_t *slot_of(const struct time_bins *bins, const struct cell *key)
{
	uint64_t name = (uint64_t)key->id << 32 | key->part;

	for (size_t at = (size_t)hash_word(hash_word(name + key->bin * UINT16_MAX) + key->row);;
	     at++) {
		uint32_t *slot = &bins->slots[at & bins->slot_mask];

		if (*slot <= bins->open || same_key(&bins->cells.items[*slot - 1], key))
			return slot;
	}
}

static struct cell *add_cell(struct time_bins *bins, const struct cell *cell)
{
	if (cell->bin > bins->latest_bin) {
		bins->latest_bin = cell->bin;
		bins->open = bins->cells.count;
	}
	if ((bins->cells.count - bins->open) * 2 > bins->slot_mask) {
		clear_slots(bins, (bins->slot_mask + 1) * 2);
		for (size_t i = bins->open; i < bins->cells.count; i++)
			*slot_of(bins, &bins->cells.items[i]) = (uint32_t)i + 1;
	}

	uint32_t *slot = slot_of(bins, cell);

	if (*slot > bins->open) {
		merge(&bins->cells.items[*slot - 1], cell);
	} else {
		VECTOR_PUSH(&bins->cells, *cell);
		*slot = (uint32_t)bins->cells.count;
	}
	return &bins->cells.items[*slot - 1];
}

/* Which ids have so many rows, beside the bins, that merging rows loses less than merging bins. */
static bool choose_tall_ids(const struct time_bins *bins, uint8_t *steps)
{
	AUTO_FREE uint64_t *rows = memory_zeroed(bins->row_shifts.count + 1, sizeof(*rows));
	uint64_t most = (bins->last_ns >> bins->shift) / BINS_PER_ROW + 1;
	struct map seen = { 0 };
	bool any = false;

	VECTOR_EACH(cell, &bins->cells) {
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
	size_t count = bins->cells.count;

	if (time_step && (bins->last_ns >> bins->shift < fewest_bins || bins->shift == LAST_SHIFT))
		return false;
	/* In place: no cell is written beyond the one that was just read. */
	bins->cells.count = bins->open = 0;
	bins->latest_bin = 0;
	clear_slots(bins, FIRST_SLOTS);
	for (size_t i = 0; i < count; i++) {
		struct cell cell = bins->cells.items[i];

		cell.bin >>= time_step;
		cell.row >>= steps[MIN(cell.id, bins->row_shifts.count)];
		add_cell(bins, &cell);
	}
	for (size_t id = 0; id < bins->row_shifts.count; id++)
		bins->row_shifts.items[id] += steps[id];
	bins->shift += time_step;
	bins->recent = NULL;
	return true;
}

struct cell cell_of_fault(const struct trace *trace, const struct fault *fault)
{
	return (struct cell){ .faults = fault->weight,
			      .major = fault->type == FAULT_MAJOR ? fault->weight : 0,
			      .stall_ns = fault_stall_ns(fault),
			      .bytes = fault_private_bytes(trace, fault),
			      .held_ns = fault_held_ns(fault),
			      .address = fault->address,
			      .site = fault->site,
			      .mapping = fault->mapping,
			      .cause = fault->concluded.cause };
}

void time_bins_add(struct time_bins *bins, uint64_t elapsed_ns, uint32_t id, uint32_t part,
		   uint64_t row, const struct cell *sums)
{
	struct cell one = *sums;

	one.bin = elapsed_ns >> bins->shift;
	one.row = row ? row >> *VECTOR_AT(&bins->row_shifts, id) : 0;
	one.id = id;
	one.part = part;
	if (bins->recent && same_key(bins->recent, &one))
		merge(bins->recent, &one);
	else
		bins->recent = add_cell(bins, &one);
	bins->last_ns = MAX(bins->last_ns, elapsed_ns);
	if (bins->cells.count <= bins->limit)
		return;
	while (bins->cells.count > (size_t)bins->limit / 4 * 3)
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
	VECTOR_EACH(old, &from->cells) {
		struct cell cell = *old;

		cell.id = new_ids ? new_ids[cell.id] : cell.id;
		add_cell(to, &cell);
	}
	while (to->cells.count > limit && coarsen(to, 1))
		continue;
}
