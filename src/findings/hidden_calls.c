#include "findings/hidden_calls.h"

#include "classify/releases.h"
#include "symbol/code_roles.h"
#include "symbol/names.h"

/* Those that a call has. It has no one CPU, since a long one often moves. */
#define CALL_FIELDS                                                                                \
	(FIELD_BIT(OBJECT) | FIELD_BIT(FUNCTION) | FIELD_BIT(SOURCE) | FIELD_BIT(STACK) |          \
	 FIELD_BIT(TIME) | FIELD_BIT(PID) | FIELD_BIT(TID) | FIELD_BIT(COMM) | FIELD_BIT(CGROUP) | \
	 FIELD_BIT(TYPE) | FIELD_BIT(MODE) | CALLER_FIELDS)

struct judged_call {
	struct trace *trace;
	struct filter *filter;
	const struct notice *notice;
	struct fault fault;
};

/* Its stack from the caller. Failing that, from beyond libc, or else from beyond libc's wrapper. */
static stack_id callers_of(struct trace *trace, const struct hidden_call *call)
{
	const struct catalog *catalog = &trace->catalog;
	stack_id callers = callers_of_wrapper(trace, call->stack, trace_string(trace, call->name));
	stack_id own = stack_from_caller(trace, callers);

	if (catalog_site(catalog, catalog_frame(catalog, own)->site)->object)
		return own;
	for (stack_id stack = callers; stack; stack = catalog_frame(catalog, stack)->caller) {
		site_id site = catalog_frame(catalog, stack)->site;
		object_id object = catalog_site(catalog, site)->object;

		if (object && !object_is_runtime(trace, object))
			return site_is_glue(trace, site) ? callers : stack;
	}
	return callers;
}

struct caller hidden_call_caller(struct trace *trace, const struct hidden_call *call)
{
	stack_id callers = callers_of(trace, call);
	struct caller caller = stack_caller(trace, callers);

	caller.function = caller.function ?: name_of_caller(trace, callers);
	return caller;
}

/* Its code is the caller. */
static struct fault hidden_call_as_fault(struct trace *trace, const struct notice *notice,
					 enum fault_type type)
{
	stack_id callers = callers_of(trace, &notice->hidden);

	return (struct fault){ .time_ns = notice->time_ns,
			       .task = notice->task,
			       .site = callers ? catalog_frame(&trace->catalog, callers)->site : 0,
			       .stack = notice->hidden.stack,
			       .type = (uint8_t)type,
			       .mode = MODE_KERNEL };
}

/* Whether a comparison of the time may give two answers during the call. */
static bool hidden_call_spans(const struct trace *trace, const struct notice *notice,
			      const struct filter_node *node)
{
	uint64_t last_ns = trace_elapsed_ns(trace, notice->time_ns);

	return node->field == &fields[FIELD_TIME] && node->number <= last_ns &&
	       last_ns - node->number <= notice->hidden.duration_ns;
}

static unsigned compare(const struct filter *filter, size_t index, void *context)
{
	const struct filter_node *node = &filter->nodes.items[index];
	const struct judged_call *call = context;

	if (!(field_bit(node->field) & CALL_FIELDS) ||
	    hidden_call_spans(call->trace, call->notice, node))
		return EITHER;
	/* Its stack may have ended before the caller. */
	if (field_bit(node->field) & CALLER_FIELDS &&
	    !node->field->get(call->trace, &call->fault, &(uint64_t){ 0 }))
		return EITHER;
	return filter_part_matches(call->filter, index, call->trace, &call->fault) ? MAY_PASS
										   : MAY_FAIL;
}

bool hidden_call_may_pass(struct trace *trace, const struct notice *notice, struct filter *filter)
{
	for (enum fault_type type = FAULT_MINOR; type <= FAULT_MAJOR; type++) {
		struct judged_call call = { trace, filter, notice,
					    hidden_call_as_fault(trace, notice, type) };

		if ((type == FAULT_MINOR ? notice->hidden.minor : notice->hidden.major) &&
		    filter_may_pass(filter, compare, &call))
			return true;
	}
	return false;
}
