/* Turns a trace's faults into the ranges of files that they needed. */
#pragma once

#include "cmd/prefetch/list.h"

/* It gives the entries when it is finished. */
struct sink *prefetch_plan_create(struct trace *trace, struct prefetch_sink entries);
