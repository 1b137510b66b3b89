/* The flags that report and script share with perf's commands of those names. */
#pragma once

#include "pipeline/pipeline.h"

struct perf_flags {
	const char *count_or_comms; /* -c */
	const char *comms;
	const char *symbols;
	const char *objects;
	bool header;
	bool header_only;
};

/* Rows for a command whose settings have `options`, and these as `perf`. */
/* clang-format off */
#define PERF_FLAGS \
	{ TEXT_IN(perf.comms), "--comms", "NAMES", \
	  "only threads with these names; file://PATH lists more" }, \
	{ TEXT_IN(perf.count_or_comms), "-c", "N|NAMES", \
	  "--count; or with names and a saved input, --comms" }, \
	{ TEXT_IN(perf.symbols), "-S --symbols", "NAMES", "only faults in these functions" }, \
	{ TEXT_IN(options.time.text), "--time", "RANGES", \
	  "only these times: START,STOP or 10%/2 or 0%-10%" }, \
	{ SETS(perf.header), "--header", NULL, "first say where and how the input was made" }, \
	{ SETS(perf.header_only), "--header-only", NULL, "say only that" }, \
	{ TEXT_IN(options.names.vmlinux), "-k", "FILE", "--vmlinux" }
/* clang-format on */

/* Whether a word after -G is a cgroup. perf's -G takes no value. */
bool perf_flags_is_cgroup(const void *settings, const char *word);
/* Turns them into options. The input must be settled. */
MUST_CHECK struct error *perf_flags_settle(const struct perf_flags *flags, struct options *options);
/* Writes the header, if it was asked for, to the open output. */
MUST_CHECK struct error *perf_flags_write_header(const struct perf_flags *flags,
						 struct pipeline *pipeline);
