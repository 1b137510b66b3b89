/* The start of a pipeline, live or saved. Opening one describes the input; running it delivers. */
#pragma once

#include "trace/sink.h"

struct source {
	/*
	 * Delivers until the input ends or the trace's `stop_requested` is set, then settles the
	 * totals that only it knows. It does not finish the sink.
	 */
	struct error *(*run)(struct source *source, struct sink *sink);
	void (*destroy)(struct source *source);
};

static inline void source_destroy(struct source *source)
{
	if (source)
		source->destroy(source);
}
