/* Who is behind a system call that faulted pages in with no event, and what a filter sees of it. */
#pragma once

#include "query/filter.h"

/* Its stack from the program's own code if it gets there, else from the wrapper's caller; or 0. */
stack_id hidden_call_callers(struct trace *trace, const struct hidden_call *call);
/* False only if none of its faults can pass. */
bool hidden_call_may_pass(struct trace *trace, const struct notice *notice, struct filter *filter);
