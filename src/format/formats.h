/* Tells the kinds of saved input apart by their content. */
#pragma once

#include "format/input.h"
#include "trace/trace.h"

struct input_format {
	bool (*recognises)(const struct input *input);
	/* Reads as much as fills in the trace's description. The input outlives the source. */
	struct error *(*open)(struct input *input, struct trace *trace, struct source **source);
};

bool formats_recognise(const struct input *input);
MUST_CHECK struct error *formats_open(struct input *input, struct trace *trace,
				      struct source **source);
