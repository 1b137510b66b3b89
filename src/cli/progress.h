/* Shows on a terminal how far a long input has been read. */
#pragma once

#include "pipeline/pipeline.h"

/* Gives a sink that owns `next`, or `next` itself where nobody would see the progress. */
struct sink *progress_before(const struct pipeline *pipeline, struct sink *next);
