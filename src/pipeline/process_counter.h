/* Makes tallies from whole faults, for a source that makes none: a file, or one being filtered. */
#pragma once

#include "trace/process_counts.h"
#include "trace/trace.h"

/*
 * Everything goes on to `next` too, which it owns. For a saved input, it also makes the ticks that
 * the tallies are due at, from the faults' own times.
 */
struct sink *process_counter_create(struct trace *trace, bool is_saved,
				    struct counts_sink *counts_sink, struct sink *next);
