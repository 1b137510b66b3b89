#pragma once

#include "cmd/prefetch/list.h"
#include "trace/trace.h"

/* A sink that fills `list`, when it is finished, with what the faults needed of each file. */
struct sink *prefetch_plan_create(struct trace *trace, struct prefetch_list *list);
