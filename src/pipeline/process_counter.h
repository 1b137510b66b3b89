/* The stage that adds whole faults up by process, for a source that doesn't do so itself. */
#pragma once

#include "trace/process_counts.h"
#include "trace/trace.h"

/* For a saved input it also ticks `next` whenever the counts are due, by the faults' own times. */
struct sink *process_counter_create(struct trace *trace, struct counts_sink *counts_sink,
				    struct sink *next);
