#include "findings/hidden_calls.h"

#include "base/text.h"
#include "classify/releases.h"
#include "findings/runtimes.h"
#include "symbol/code_roles.h"
#include "symbol/names.h"

/* Those that a call has. It has no one CPU, since a long one often moves. */
#define CALL_FIELDS                                                                                \
	(FIELD_BIT(OBJECT) | FIELD_BIT(FUNCTION) | FIELD_BIT(SOURCE) | FIELD_BIT(STACK) |          \
	 FIELD_BIT(TIME) | FIELD_BIT(PID) | FIELD_BIT(TID) | FIELD_BIT(COMM) | FIELD_BIT(CGROUP) | \
	 FIELD_BIT(TYPE) | FIELD_BIT(MODE))

struct judged_call {
	struct trace *trace;
	struct filter *filter;
	const struct notice *notice;
	struct fault fault;
};

static bool is_own_code(struct trace *trace, site_id site)
{
	/* In a static program, these are in its own file. */
	static const char linked_in[] =
		"malloc,calloc,realloc,memalign,posix_memalign,aligned_alloc,__libc_*,"
		"_mid_memalign*,_int_memalign*,tcache_init*,arena_get2*,_int_new_arena*,alloc_new_"
		"heap*,"
		"pthread_create,__pthread_create*,execl,execle,execlp,execv,execvp,__execvpe*,"
		"operator new*";
	object_id object = catalog_site(&trace->catalog, site)->object;
	const char *function = trace_string(trace, names_code(trace->names, site).function) ?: "";

	return object && !object_is_runtime(trace, object) && !allocator_of_code(trace, site) &&
	       !text_matches_any(linked_in, function);
}

stack_id hidden_call_callers(struct trace *trace, const struct hidden_call *call)
{
	stack_id callers = callers_of_wrapper(trace, call->stack, trace_string(trace, call->name));

	for (stack_id stack = callers; stack;
	     stack = catalog_frame(&trace->catalog, stack)->caller) {
		site_id site = catalog_frame(&trace->catalog, stack)->site;

		if (is_own_code(trace, site))
			return site_is_glue(trace, site) ? callers : stack;
	}
	return callers;
}

/* Its code is the caller. */
static struct fault hidden_call_as_fault(struct trace *trace, const struct notice *notice,
					 enum fault_type type)
{
	stack_id callers = hidden_call_callers(trace, &notice->hidden);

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
