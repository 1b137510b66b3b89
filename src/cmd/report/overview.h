/* The default report's sums: the usual groupings, latencies and a timeline. */
#pragma once

#include "query/grouping.h"
#include "render/text_table.h"

enum overview_view {
	VIEW_KINDS,
	VIEW_COMMANDS,
	VIEW_MEMORY,
	VIEW_CODE,
	VIEW_ALLOCATIONS,
	SHOWN_VIEWS,
	/* The rows of the last two, in parts: by the code that faulted, and by size. */
	VIEW_CODE_PARTS = SHOWN_VIEWS,
	VIEW_ALLOCATION_PARTS,
	VIEWS,
};

enum { LATENCY_BUCKETS = 14, TIMELINE_SLOTS = 2048 };

/* Each bucket but the last ends before this: 1 us, 3 us, 10 us and so on, up to 1 s. */
extern const uint64_t latency_limits_ns[LATENCY_BUCKETS - 1];

/* Slots double in length as the trace goes on, so memory doesn't grow with it. */
struct timeline {
	uint64_t from_ns; /* Since the trace began. */
	unsigned slot_shift; /* A slot lasts 2^slot_shift ns. */
	uint64_t faults[TIMELINE_SLOTS];
};

struct overview {
	struct sink sink; /* Destroying it does nothing. */
	struct trace *trace;
	struct grouping *views[VIEWS];
	struct cost latencies[LATENCY_BUCKETS];
	struct timeline timeline;
};

/* No fault before `from_ns` will come. */
struct overview *overview_create(struct trace *trace, uint64_t from_ns);
void overview_destroy(struct overview *overview);
/* Lengthens the slots until they reach `elapsed_ns`, and gives the slot for it. */
size_t timeline_slot(struct timeline *timeline, uint64_t elapsed_ns);

/* The caller frees each of these. `parts` are all rows of the view's parts, most faults first. */
char *overview_row_name(const struct overview *overview, enum overview_view view,
			const struct group_row *row);
/* The function that took most of a row's faults, or NULL if that is the row's own and took all. */
char *overview_faulted_in(const struct overview *overview, const struct group_rows *parts,
			  const struct group_row *row);
char *overview_sizes(const struct group_rows *parts, const struct group_row *row);

/* Each appends nothing where the input lacks what it shows. */
void chart_latencies(struct buffer *out, const struct overview *overview,
		     const struct text_style *style);
void chart_timeline(struct buffer *out, struct timeline *timeline, uint64_t until_ns,
		    const struct text_style *style);

/* One line of a chart of columns, whose lowest is row 0; and the line that goes under them. */
void chart_row(struct buffer *out, const uint64_t *values, size_t columns, uint64_t peak,
	       size_t row, size_t height, bool unicode);
void chart_time_axis(struct buffer *out, uint64_t from_ns, uint64_t until_ns, size_t columns);
