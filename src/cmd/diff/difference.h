/* Joins two traces' rows by name, so that address randomisation and a rebuild don't part them. */
#pragma once

#include "cmd/diff/caller_lines.h"
#include "query/call_tree.h"
#include "query/grouping.h"

/* A sink that feeds `grouping` with what two runs share: no addresses, and no threads' ids. */
struct sink *difference_sink_create(struct grouping *grouping);

struct difference_row {
	const struct group_row *rows[SIDES]; /* NULL for a side that lacks it. */
	uint64_t figures[SIDES][FIGURES]; /* There, zero for what would have been measured. */
};

/* The side whose row spells the fields. */
static inline enum side difference_row_side(const struct difference_row *row)
{
	return row->rows[SIDE_NEW] ? SIDE_NEW : SIDE_OLD;
}

struct difference {
	struct grouping *groupings[SIDES]; /* Not owned. Both are by the same fields. */
	enum figure order;
	const struct caller_lines *lines[SIDES]; /* If the groupings are theirs. */
	VECTOR(struct difference_row) rows; /* The largest change of `order` first. */
	size_t all; /* How many rows there were before `top`. */
	uint64_t faults[SIDES]; /* These three are of all rows. */
	uint64_t stall_ns[SIDES];
	struct private_bytes bytes[SIDES];
};

#define AUTO_DIFFERENCE CLEANUP(difference_free) struct difference

/* Fills in the rest from `groupings` and `order`. A `top` of 0 keeps every row. */
void difference_join(struct difference *difference, size_t top);
/* `bytes`, or their bound where only that is known of both sides. */
enum figure difference_size_figure(const struct difference *difference);
void difference_free(struct difference *difference);
