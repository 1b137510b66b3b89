/* In words, what a trace's totals leave out: how much, why, and what to do. */
#pragma once

#include "trace/trace.h"

/* Each gives NULL when there is nothing to say, else lines that the caller frees. */
char *coverage_of_losses(const struct trace *trace);
/* A few faults always go untraced, so this speaks only of a notable share. */
char *coverage_of_untraced(const struct trace *trace);
char *coverage_of_sampling(const struct trace *trace);
char *coverage_of_every_page(const struct trace *trace);
/* All these as sentences, for the head of a report. Any untraced fault is mentioned. */
char *coverage_in_prose(const struct trace *trace);
/* "1,130 faults (1,056 minor, 64 major, 10 unfinished)" */
char *coverage_counts(const struct trace *trace);
/* The same, and then "stalled for 9.12 ms". */
char *coverage_headline(const struct trace *trace);
