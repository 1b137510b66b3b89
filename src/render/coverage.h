/* In words, what a trace's totals leave out: how much, why, and what to do. */
#pragma once

#include "trace/trace.h"

/* Each gives NULL when there is nothing notable to say, else lines that the caller frees. */
char *coverage_of_losses(const struct trace *trace);
char *coverage_of_untraced(const struct trace *trace);
char *coverage_of_sampling(const struct trace *trace);
/* Remarks on sampling, untraced faults and losses. `input` names one of several, or is NULL. */
void coverage_remark(struct trace *trace, const char *input);
/* The same as sentences, for the head of a report. Any untraced fault is mentioned. */
char *coverage_in_prose(const struct trace *trace);
/* "1,130 faults (1,056 minor, 64 major, 10 unfinished)" */
char *coverage_counts(const struct trace *trace);
/* The same, and then "stalled for 9.12 ms". */
char *coverage_headline(const struct trace *trace);
/* Whether system calls made enough faults with no event to be worth a table. */
bool coverage_hidden_is_notable(const struct trace *trace);
