/* Rewrites a file in Prometheus's text format, as node-exporter's textfile collector reads it. */
#pragma once

#include "cmd/metrics/label_sets.h"
#include "pipeline/pipeline.h"
#include "trace/trace.h"

/* Start with zeros, the `path`, the `idle_ns`, and the members that those below ask for. */
struct metrics {
	struct sink sink;
	struct counts_sink counts_sink; /* Its `interval_ns`. */
	struct label_sets sets; /* Their `limit`. */
	const struct options *options;
	const char *path; /* "-" is standard output, which gets the last write alone. */
	char *file_label; /* On every series. NULL if the output has no name. */
	struct stream *claim; /* An empty draft, whose lock keeps a second writer away. */
	uint64_t idle_ns;
	struct trace *trace;
	uint64_t loss_events;
	uint64_t failed_writes;
};

/* Fails if the file could not be written, before anything is traced. */
MUST_CHECK struct error *metrics_init(struct metrics *metrics);
void metrics_free(struct metrics *metrics);
