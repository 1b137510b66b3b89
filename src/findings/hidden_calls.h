/* Who is behind a system call that faulted pages in with no event, and what a filter sees of it. */
#pragma once

#include "query/filter.h"
#include "symbol/callers.h"

/* Where the caller has no name or wasn't reached, `function` is the nearest one, or its object. */
struct caller hidden_call_caller(struct trace *trace, const struct hidden_call *call);
/* False only if none of its faults can pass. */
bool hidden_call_may_pass(struct trace *trace, const struct notice *notice, struct filter *filter);
