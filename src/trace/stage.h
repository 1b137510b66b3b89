/* A sink in the middle of a pipeline: it passes on whatever its owner doesn't override. */
#pragma once

#include "trace/sink.h"

struct stage {
	struct sink sink;
	struct sink *next; /* Owned. */
};

/* Makes `size` zeroed bytes that begin with a stage. It passes on what `own` leaves NULL. */
void *stage_create(size_t size, struct sink own, struct sink *next);

/* The default `destroy`: destroys `next`, and frees the stage. */
void stage_destroy(struct sink *sink);
