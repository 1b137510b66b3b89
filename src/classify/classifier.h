/* The first stage after any source: concludes what each fault's evidence shows. */
#pragma once

#include "trace/trace.h"

struct sink *classifier_create(struct trace *trace, struct sink *next);
