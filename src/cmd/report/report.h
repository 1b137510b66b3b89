/* The sink of `pgflt report`: sums every fault, and prints when the input ends. */
#pragma once

#include "base/stream.h"
#include "cmd/report/children.h"
#include "cmd/report/hidden.h"
#include "cmd/report/listing.h"
#include "cmd/report/overview.h"
#include "cmd/report/trees.h"
#include "findings/findings.h"
#include "query/cause_sums.h"
#include "render/text_table.h"

enum report_format { REPORT_TEXT, REPORT_JSON, REPORT_CSV };

struct report_options {
	enum report_format format;
	struct group_by by; /* With no field, text is the overview. */
	enum figure order; /* FIGURES for the fields' own order. */
	size_t top; /* 0 for every row. */
	struct filter *frames; /* Those that --children gives a row, or NULL. Not owned. */
	bool trees;
	bool children;
	bool shows_source;
	enum tree_direction direction;
	double min_percent; /* Of a tree's branches. */
	uint64_t from_ns; /* The time range that the selector keeps to. */
	uint64_t until_ns; /* Or 0. */
	const char *input; /* A saved trace's path, or NULL. */
};

void report_request(const struct report_options *options, struct field_request *request,
		    struct needs *needs);
struct sink *report_create(struct trace *trace, struct stream *stream,
			   const struct report_options *options);

/* For text.c. What the options don't call for is NULL. */
struct report {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	struct report_options options;
	struct grouping *rows;
	struct overview *overview;
	struct row_trees *trees;
	struct children *children;
	struct listing *listing;
	struct findings *findings;
	struct cause_sums causes;
	struct hidden_rows hidden;
	int32_t first_tid;
	bool many_threads;
};

/* The rows to show; of the overview, its kinds. */
struct group_rows report_rank(const struct report *report);
MUST_CHECK struct error *report_print_text(struct report *report);
/* Appends nothing if no slow fault matters. Shares are of `stall_ns`. */
void report_print_slowest(const struct report *report, uint64_t stall_ns, unsigned prose_width,
			  const struct text_style *style);

/* The sink of `pgflt report --startup`. It uses only `format` and `top`. */
struct sink *startup_report_create(struct trace *trace, struct stream *stream,
				   const struct report_options *options);
