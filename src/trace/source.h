/* The start of a pipeline, live or saved. Opening one describes the input; running it delivers. */
#pragma once

#include "trace/sink.h"

struct source {
	/* Delivers until the input ends or is stopped, and settles the totals. */
	struct error *(*run)(struct source *source, struct sink *sink);
	void (*destroy)(struct source *source);
};

static inline void source_destroy(struct source *source)
{
	if (source)
		source->destroy(source);
}
