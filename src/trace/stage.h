/* A sink in the middle of a pipeline: it passes on whatever its owner doesn't override. */
#pragma once

#include "trace/sink.h"

struct stage {
	struct sink sink;
	struct sink *next; /* Owned. */
};

/* The stage must be the first member of memory from malloc. */
void stage_init(struct stage *stage, struct sink *next);

/* The default `destroy`: destroys `next`, and frees the stage. */
void stage_destroy(struct sink *sink);
