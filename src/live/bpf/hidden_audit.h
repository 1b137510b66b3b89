/*
 * Tells whether threads had faults with no event that no call accounts for, as in a call that was
 * under way when tracing began or ended. Their counters are read inside the traced time at both
 * ends, so an ordinary fault just outside it is never taken for one.
 */
#pragma once

#include "live/session/tracee.h"

/* It starts as zeros, but for the tracee. */
struct hidden_audit {
	const struct tracee *tracee;
	struct map expected; /* By tid: the most that its counter should show, plus one. */
	struct map at_end;
	uint64_t began_ns; /* 0 until the counters were read. */
	int32_t last_tid; /* Faults come in runs, */
	uint64_t last_faults; /* and this one's aren't in `expected` yet. */
	bool found_more;
};

void hidden_audit_begin(struct hidden_audit *audit);
/* Shows it every event. */
void hidden_audit_observe(struct hidden_audit *audit, const struct event *event);
/* The thread's counter, in order with the events. */
void hidden_audit_compare(struct hidden_audit *audit, int32_t tid, uint64_t count);
void hidden_audit_end(struct hidden_audit *audit);
/* After the last event: whether there were any such faults. */
bool hidden_audit_finish(struct hidden_audit *audit);
void hidden_audit_free(struct hidden_audit *audit);
