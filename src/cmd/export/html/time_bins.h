/*
 * Faults summed by time and by a key, in bounded memory. Bins start at a microsecond, and double
 * when there are too many cells. Each cell remembers its slowest fault.
 */
#pragma once

#include "classify/private_bytes.h"

struct cell {
	uint64_t bin;
	uint64_t row; /* These three mean what the caller likes. */
	uint32_t id;
	uint32_t part;

	uint64_t faults;
	uint64_t major;
	uint64_t stall_ns;
	struct private_bytes bytes;
	/* Of its slowest fault, or its first. */
	uint64_t held_ns;
	uint64_t address;
	site_id site;
	mapping_id mapping;
	enum cause cause;
};

struct time_bins {
	/* Nearly in order of time. A fault that comes late may give its key a second cell. */
	VECTOR(struct cell) cells;
	/* Only the cells since the latest bin began are hashed, so that it stays in cache. */
	uint32_t *slots; /* One more than a cell's place. One before `open` counts as empty. */
	size_t slot_mask;
	size_t open;
	uint64_t latest_bin;
	unsigned shift; /* A bin lasts 2^shift ns. */
	uint32_t limit;
	uint64_t last_ns;
	struct cell *recent;
	/* Rows are merged too, for each id by itself: they are the caller's, shifted by this. */
	VECTOR(uint8_t) row_shifts;
};

/* One fault's sums, to add under any key. */
struct cell cell_of_fault(const struct trace *trace, const struct fault *fault);

/* The limit is passed only where keys are so many that time would be left with few bins. */
void time_bins_init(struct time_bins *bins, uint32_t limit);
void time_bins_free(struct time_bins *bins);
void time_bins_add(struct time_bins *bins, uint64_t elapsed_ns, uint32_t id, uint32_t part,
		   uint64_t row, const struct cell *sums);
/* Copies `from` into at most `limit` cells, renumbering ids by `new_ids` unless that is NULL. */
void time_bins_fold(struct time_bins *to, const struct time_bins *from, const uint32_t *new_ids,
		    uint32_t limit);

static inline unsigned time_bins_row_shift(const struct time_bins *bins, uint32_t id)
{
	return id < bins->row_shifts.count ? bins->row_shifts.items[id] : 0;
}
