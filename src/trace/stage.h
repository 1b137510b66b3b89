/* A sink in the middle of a pipeline: it passes on whatever its owner doesn't override. */
#pragma once

#include "trace/sink.h"

struct stage {
	struct sink sink;
	struct sink *next; /* Not owned. */
};

/* The stage must be the first member of memory from malloc, which the default `destroy` frees. */
void stage_init(struct stage *stage, struct sink *next);
