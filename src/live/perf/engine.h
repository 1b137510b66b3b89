/* Faults from the portable software events, through perf's rings. */
#pragma once

#include "live/session/session.h"

MUST_CHECK struct error *perf_faults_add(struct session *session,
					 const struct capture_options *options);
/* The same with only the address and the cgroup: no stack, page size or context switch. */
void perf_bare_faults_add(struct session *session, const struct capture_options *options);
/* Adds faults up into the options' counts_sink. */
void perf_counts_add(struct session *session, const struct capture_options *options);

/* The user registers that the trace's stacks are unwound from, or 0 if they aren't. */
MUST_CHECK struct error *perf_stack_registers(const struct trace *trace, bool has_registers,
					      uint64_t *mask);
/* Where this engine would put the copies of the stack that callers are found from. */
enum copies perf_copies_for(const struct event_set *events, const struct capture_options *options);
/* For either engine: so many faults went without that copy. */
void remark_on_dropped_copies(struct trace *trace, uint64_t faults);
