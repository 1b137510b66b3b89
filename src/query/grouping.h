/* Sums faults into one row for each distinct value of some fields: what --by does. */
#pragma once

#include "base/quantiles.h"
#include "classify/private_bytes.h"
#include "query/fields.h"
#include "trace/page_set.h"

enum { MAX_GROUP_FIELDS = FIELDS };

enum figure {
	FIGURE_FAULTS,
	FIGURE_MAJOR,
	FIGURE_REFAULTS,
	FIGURE_PAGES,
	FIGURE_STALL,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_MAX,
	FIGURE_BYTES, /* See classify/private_bytes.h. */
	FIGURE_MOST_BYTES,
	FIGURES,
};

static inline bool figure_is_time(enum figure figure)
{
	return figure >= FIGURE_STALL && figure <= FIGURE_MAX;
}

static inline bool figure_is_size(enum figure figure)
{
	return figure == FIGURE_BYTES || figure == FIGURE_MOST_BYTES;
}

/* As JSON and CSV spell them. */
extern const char *const figure_names[FIGURES];
/* A time's "_ns" may be left off. */
MUST_CHECK struct error *figure_find(const char *name, enum figure *figure);

struct group_by {
	const struct field *fields[MAX_GROUP_FIELDS];
	size_t count; /* With none, every fault is in one row. */
	uint64_t interval_ns; /* time_ns is rounded down to a multiple of this, unless it is 0. */
	/* These save time and memory, and leave their figures unmeasured. */
	bool no_pages;
	bool no_percentiles;
};

/* Adds the fields in a list such as "comm,function". perf's sort keys are taken too. */
MUST_CHECK struct error *group_by_parse(struct group_by *by, const char *list);
/* Does nothing if it is there already. */
void group_by_add(struct group_by *by, enum field_id field);
bool group_by_has(const struct group_by *by, enum field_id field);
/* Asks for the fields, and for those that the figures are summed from. */
void group_by_request(const struct group_by *by, struct field_request *request);

struct group_row {
	uint32_t id; /* From 1, in order of appearance. */
	uint64_t known; /* Bit i is set where values[i] is known. */
	const uint64_t *values; /* One for each field, as its `get` gave it. */
	uint64_t figures[FIGURES]; /* Each may be UNMEASURED. */
};

static inline bool group_row_knows(const struct group_row *row, size_t field)
{
	return row->known >> field & 1;
}

struct grouping;

struct grouping *grouping_create(struct trace *trace, const struct group_by *by);
void grouping_destroy(struct grouping *grouping);
struct trace *grouping_trace(const struct grouping *grouping);
const struct group_by *grouping_by(const struct grouping *grouping);

/* A sink that feeds the grouping. Destroying it does nothing, so the rows outlive the run. */
struct sink *grouping_sink(struct grouping *grouping);
/* The same for one fault. Gives its row's id. */
uint32_t grouping_add(struct grouping *grouping, const struct fault *fault);
/* The id of the row that a fault would go to, which is made if need be. */
uint32_t grouping_row_of(struct grouping *grouping, const struct fault *fault);
/* As grouping_add, for a run of faults that are alike, as fault_run_length finds them. */
void grouping_add_run(struct grouping *grouping, const struct fault *faults, size_t count);

struct group_rows {
	struct group_row *items;
	size_t count;
	size_t all; /* How many there were before `top`. */
	uint64_t faults; /* Of all of them. */
	uint64_t stall_ns; /* Or UNMEASURED. */
	struct private_bytes bytes;
};

/*
 * The first `top` rows, or all for 0, by largest `order` and then most faults. FIGURES orders by
 * the fields' values instead. Rows of unfinished faults, which most orders put last, may take the
 * last places. They last until the next call.
 */
struct group_rows grouping_rank(struct grouping *grouping, enum figure order, size_t top);
