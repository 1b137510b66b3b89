#include "cmd/check/cause_doubt.h"

static bool may_have_any_cause(const struct trace *trace, const struct fault *fault)
{
	const struct delays *delays = &fault->delays;

	if (!(trace->info.flags & TRACE_CAUSES) || fault->duration_ns == UNMEASURED)
		return true;
	/* With all of root's evidence, time that left none wasn't spent in a wait. */
	return fault->concluded.cause == CAUSE_UNKNOWN &&
	       (!(fault->watched & WATCHED_WORK) ||
		delays->wait_ns + delays->lesser_ns >= fault->duration_ns / 2);
}

static bool doubts_cause(struct trace *trace, struct filter_node *node, const struct fault *fault)
{
	enum cause cause = fault->concluded.cause;

	if (node->op == FILTER_IS_NULL)
		return !cause && may_have_any_cause(trace, fault);
	/* A fault counts as what it is shown as. */
	if (cause && filter_node_passes(node, trace, cause))
		return false;
	return may_have_any_cause(trace, fault) ||
	       (!(fault->watched & WATCHED_THROTTLE) &&
		filter_node_passes(node, trace, CAUSE_MEMORY_HIGH));
}

bool cause_is_in_doubt(struct trace *trace, struct filter_node *node, const struct fault *fault)
{
	uint64_t value;

	switch (node->field - fields) {
	case FIELD_CAUSE:
		return doubts_cause(trace, node, fault);
	case FIELD_HOLDER:
	case FIELD_HOLDER_CALL:
		return !node->field->get(trace, fault, &value) &&
		       (cause_is_lock(fault->concluded.cause) || may_have_any_cause(trace, fault));
	case FIELD_RUNQUEUE:
		/* It is a part of the duration. */
		return !(fault->watched & WATCHED_RUNQUEUE) &&
		       !((node->op == FILTER_GREATER || node->op == FILTER_AT_LEAST) &&
			 fault->duration_ns < node->number);
	case FIELD_THROTTLED:
		return !(fault->watched & WATCHED_THROTTLE);
	default:
		return false;
	}
}
