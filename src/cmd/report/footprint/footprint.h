/* The sink of `pgflt report --footprint`: the private memory that is held, over time. */
#pragma once

#include "cmd/report/footprint/held_pages.h"
#include "cmd/report/footprint/owners.h"
#include "cmd/report/report.h"
#include "pipeline/options.h"

void footprint_request(const struct report_options *report, struct options *options);
/* `filter` may be NULL. */
struct sink *footprint_create(struct trace *trace, struct stream *stream,
			      const struct report_options *options, struct filter *filter);

/* For output.c. */
struct footprint {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	struct report_options options;
	struct filter *filter;
	struct owners owners;
	struct tally tally;
	struct page_pool pool;
	struct process_table processes;
	uint64_t found_gone; /* Bytes that were counted until a fault found their page absent. */
	uint64_t unplaced_faults; /* Of hidden calls, on memory that isn't known. */
	uint64_t kernel_bytes; /* The highest RssAnon that was read of one process, or 0. */
	uint64_t next_reading_ns;
	bool lacks_sizes;
	bool lacks_addresses;
	bool has_ended; /* --to has come. */
};

MUST_CHECK struct error *footprint_print(struct footprint *footprint);
