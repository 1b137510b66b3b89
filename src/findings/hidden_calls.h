/* Who is behind a system call that faulted pages in with no event, and what a filter sees of it. */
#pragma once

#include "query/filter.h"

#define CALL_CODE_FIELDS \
	(FIELD_BIT(OBJECT) | FIELD_BIT(FUNCTION) | FIELD_BIT(SOURCE) | FIELD_BIT(STACK))
/* Those that a call has. Its time, its CPU and its cgroup are known only for a moment of it. */
#define CALL_FIELDS                                                                               \
	(CALL_CODE_FIELDS | FIELD_BIT(TIME) | FIELD_BIT(PID) | FIELD_BIT(TID) | FIELD_BIT(COMM) | \
	 FIELD_BIT(CPU) | FIELD_BIT(CGROUP) | FIELD_BIT(TYPE) | FIELD_BIT(MODE))

/* Its stack from the program's own code if it gets there, else from the wrapper's caller; or 0. */
stack_id hidden_call_callers(struct trace *trace, const struct hidden_call *call);
/* A fault with those fields of a NOTICE_HIDDEN. Its code is the caller. */
struct fault hidden_call_as_fault(struct trace *trace, const struct notice *notice,
				  enum fault_type type);
/* Whether a comparison of the time may give two answers during the call. */
bool hidden_call_spans(const struct trace *trace, const struct notice *notice,
		       const struct filter_node *node);
/* False only if none of its faults can pass. */
bool hidden_call_may_pass(struct trace *trace, const struct notice *notice, struct filter *filter);
