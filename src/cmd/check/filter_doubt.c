#include "cmd/check/filter_doubt.h"

#include "base/text.h"
#include "findings/runtimes.h"
#include "symbol/names.h"

#define BIT(number) (UINT32_C(1) << (number))

/* Three-valued: `passes` holds only where `unknown` is NULL. */
struct outcome {
	bool passes;
	const struct field *unknown;
};

struct filter_test {
	struct filter *filter;
	struct trace *trace;
	const struct fault *fault;
};

/* The other kinds that the fault may really be, or may be called with other privileges. */
static uint32_t other_kinds(const struct fault *fault)
{
	switch (fault->concluded.kind) {
	case KIND_UNKNOWN:
		return (BIT(KINDS) - 1) &
		       ~(fault->type == FAULT_UNKNOWN ? 0 : BIT(KIND_UNFINISHED));
	case KIND_PROTECTION:
		return BIT(KIND_DIRTY) | BIT(KIND_NUMA) | BIT(KIND_COW) | BIT(KIND_COW_COPY) |
		       BIT(KIND_COW_REUSE);
	case KIND_COW:
		return BIT(KIND_COW_COPY) | BIT(KIND_COW_REUSE);
	case KIND_COW_COPY:
	case KIND_COW_REUSE:
		return BIT(KIND_COW);
	case KIND_ANON_WAIT:
		return BIT(KIND_SWAP) | BIT(KIND_USERFAULT) |
		       (fault->type == FAULT_MAJOR ? 0 : BIT(KIND_ANON));
	case KIND_SWAP:
	case KIND_USERFAULT:
		return BIT(KIND_ANON_WAIT);
	case KIND_ANON:
		return fault->concluded.access == ACCESS_WRITE ||
				       fault->evidence & EVIDENCE_OWN_FRAME
			       ? 0
			       : BIT(KIND_ZERO);
	case KIND_FILE:
		return fault->blocked_ns == UNMEASURED ? BIT(KIND_FILE_IO) : 0;
	default:
		return 0;
	}
}

/* glibc is stripped nearly everywhere, and would otherwise put every run in doubt. */
static bool name_may_matter(const struct filter_test *test, site_id site)
{
	struct trace *trace = test->trace;
	const char *object = trace_string(trace, names_code(trace->names, site).object) ?: "";

	return filter_fields(test->filter) & FIELD_BIT(OBJECT) ||
	       !(allocator_of_code(trace, site) == ALLOCATOR_GLIBC || text_starts(object, "ld-"));
}

static bool has_nameless_frame(const struct filter_test *test)
{
	struct trace *trace = test->trace;

	STACK_EACH(frame, &trace->catalog, test->fault->stack) {
		struct code_name name = names_code(trace->names, frame->site);

		/* A frame in no object is junk from following frame pointers, and hides no name. */
		if (name.object && !name.function && name_may_matter(test, frame->site))
			return true;
	}
	return false;
}

/* Whether a null means "not known", as opposed to "there is none". */
static bool null_hides_a_value(const struct filter_test *test, enum field_id field)
{
	const struct fault *fault = test->fault;

	switch (field) {
	case FIELD_FUNCTION:
	case FIELD_FUNCTION_OFFSET:
	case FIELD_SOURCE:
		return name_may_matter(test, fault->site);
	case FIELD_REGION:
	case FIELD_FILE:
	case FIELD_FILE_OFFSET:
	case FIELD_SECTION:
	case FIELD_VARIABLE:
	case FIELD_VARIABLE_OFFSET:
		return !fault->mapping && fault->type != FAULT_UNFINISHED;
	case FIELD_PAGE_SIZE:
		return fault->type != FAULT_UNFINISHED;
	case FIELD_RELEASED_BY:
	case FIELD_RELEASED_IN:
		return fault->concluded.refault != REFAULT_NO &&
		       (fault->concluded.release || fault->concluded.refault == REFAULT_UNKNOWN ||
			!(test->trace->info.flags & TRACE_EXACT_MAPPINGS));
	default:
		return true;
	}
}

static struct outcome compare(const struct filter_test *test, struct filter_node *node)
{
	const struct fault *fault = test->fault;
	enum field_id field = (enum field_id)(node->field - fields);
	struct outcome unsure = { false, node->field };
	uint64_t value;

	if (!node->field->get(test->trace, fault, &value))
		return node->op != FILTER_IS_NULL && null_hides_a_value(test, field)
			       ? unsure
			       : (struct outcome){ node->op == FILTER_IS_NULL };

	bool passes = filter_node_passes(node, test->trace, value);
	uint32_t others = field == FIELD_KIND ? other_kinds(fault)
			  : field == FIELD_TYPE && fault->type == FAULT_UNKNOWN
				  ? BIT(FAULT_TYPES) - 1
				  : 0;

	for (; others; others &= others - 1)
		if (filter_node_passes(node, test->trace, (uint64_t)__builtin_ctz(others)) !=
		    passes)
			return unsure;
	if (field == FIELD_STACK && !passes && node->text && has_nameless_frame(test))
		return unsure;
	return (struct outcome){ passes };
}

static struct outcome evaluate(const struct filter_test *test, size_t index)
{
	struct filter_node *node = &test->filter->nodes.items[index];

	if (node->field)
		return compare(test, node);

	struct outcome left = evaluate(test, node->left);
	bool decisive = node->op == FILTER_OR;

	if (node->op == FILTER_NOT)
		return (struct outcome){ !left.passes, left.unknown };
	if (!left.unknown && left.passes == decisive)
		return left;

	struct outcome right = evaluate(test, node->right);

	return !left.unknown || (!right.unknown && right.passes == decisive) ? right : left;
}

static struct outcome outcome_of(struct filter *filter, struct trace *trace,
				 const struct fault *fault)
{
	return evaluate(&(struct filter_test){ filter, trace, fault }, filter->nodes.count - 1);
}

const struct field *filter_doubt(struct filter *filter, struct trace *trace,
				 const struct fault *fault)
{
	return outcome_of(filter, trace, fault).unknown;
}

bool filter_might_pass(struct filter *filter, struct trace *trace, enum fault_type type,
		       enum fault_mode mode)
{
	struct fault fault = { .duration_ns = UNMEASURED,
			       .blocked_ns = UNMEASURED,
			       .weight = 1,
			       .cpu = -1,
			       .evidence = EVIDENCE_NO_IP | EVIDENCE_NO_ADDRESS,
			       .type = (uint8_t)type,
			       .mode = (uint8_t)mode,
			       .concluded.kind =
				       type == FAULT_UNFINISHED ? KIND_UNFINISHED : KIND_UNKNOWN };
	struct outcome outcome = outcome_of(filter, trace, &fault);

	return outcome.unknown || outcome.passes;
}

const char *filter_blind_spot(struct filter *filter, struct trace *trace)
{
	uint32_t flags = trace->info.flags;

	if (trace_lacks(trace, GAP_USER_ONLY) &&
	    filter_might_pass(filter, trace, FAULT_UNKNOWN, MODE_KERNEL) &&
	    !filter_might_pass(filter, trace, FAULT_UNKNOWN, MODE_USER))
		return "faults in kernel mode";
	/* Without durations, either only completions were seen or no fault has a type. */
	if (!(flags & TRACE_DURATIONS) &&
	    filter_might_pass(filter, trace, FAULT_UNFINISHED, MODE_UNKNOWN) &&
	    !filter_might_pass(filter, trace, FAULT_MINOR, MODE_UNKNOWN) &&
	    !filter_might_pass(filter, trace, FAULT_MAJOR, MODE_UNKNOWN))
		return "unfinished faults";
	return NULL;
}

/* Whether it passes only faults of a pid or a tid that was traced. */
static bool is_tied_to_traced(const struct filter *filter, const struct trace *trace, size_t index)
{
	const struct filter_node *node = &filter->nodes.items[index];
	bool is_pid = node->field == &fields[FIELD_PID];

	if (!node->field && node->op == FILTER_NOT)
		return false;
	if (!node->field) {
		bool left = is_tied_to_traced(filter, trace, node->left);
		bool right = is_tied_to_traced(filter, trace, node->right);

		return node->op == FILTER_OR ? left && right : left || right;
	}
	if (node->op != FILTER_EQUAL || (!is_pid && node->field != &fields[FIELD_TID]))
		return false;
	for (task_id id = 1; id < trace->catalog.tasks.count; id++) {
		const struct task *task = catalog_task(&trace->catalog, id);

		if (node->number == (uint64_t)(is_pid ? task->pid : task->tid))
			return true;
	}
	return false;
}

bool filter_might_pass_elsewhere(const struct filter *filter, const struct trace *trace)
{
	return !is_tied_to_traced(filter, trace, filter->nodes.count - 1);
}
