#include "cmd/check/filter_doubt.h"

#include "cmd/check/caller_doubt.h"
#include "cmd/check/cause_doubt.h"
#include "cmd/check/name_doubt.h"
#include "symbol/code_roles.h"

#define BIT(number) (UINT32_C(1) << (number))

struct comparison {
	struct name_doubt names;
	bool has_matched;
};

struct filter_doubt {
	struct filter *filter;
	struct trace *trace;
	struct call_links links;
	struct comparison *comparisons; /* One for each node. */
	struct map loading; /* The images in which only the runtime has run since their exec. */
	struct map
		born; /* The pids that began during the trace, which may not have been followed. */
	bool sees_every_fault;
	bool tests_object;
};

struct filter_test {
	struct filter_doubt *doubt;
	const struct fault *fault;
	bool is_loading;
	bool doubts_only_names; /* Other fields are taken as the filter itself takes them. */
	bool is_in_kernel_code; /* Which has none of the names that a user's filter can match. */
};

static bool is_of_own_frame(const struct filter_node *node)
{
	return node->field && field_bit(node->field) & (CALLER_FIELDS | ALLOCATION_FIELDS);
}

struct filter_doubt *filter_doubt_create(struct filter *filter, struct trace *trace,
					 bool sees_every_fault)
{
	struct filter_doubt *doubt = NEW(struct filter_doubt);

	*doubt = (struct filter_doubt){
		.filter = filter,
		.trace = trace,
		.comparisons = memory_zeroed(filter->nodes.count, sizeof(struct comparison)),
		.sees_every_fault = sees_every_fault,
		.tests_object = filter_fields(filter) & FIELD_BIT(OBJECT),
	};
	call_links_init(&doubt->links, trace);
	for (size_t i = 0; i < filter->nodes.count; i++) {
		doubt->comparisons[i].names =
			(struct name_doubt){ .sought = { trace, &filter->nodes.items[i] },
					     .links = &doubt->links,
					     .tests_object = doubt->tests_object };
		if (is_of_own_frame(&filter->nodes.items[i]))
			caller_doubt_prepare(&doubt->comparisons[i].names);
	}
	return doubt;
}

void filter_doubt_destroy(struct filter_doubt *doubt)
{
	if (!doubt)
		return;
	for (size_t i = 0; i < doubt->filter->nodes.count; i++)
		name_doubt_free(&doubt->comparisons[i].names);
	free(doubt->comparisons);
	call_links_free(&doubt->links);
	map_free(&doubt->loading);
	map_free(&doubt->born);
	free(doubt);
}

/* The other kinds that the fault may really be, or may be called with other privileges. */
static uint32_t other_kinds(const struct fault *fault)
{
	switch (fault->concluded.kind) {
	case KIND_UNKNOWN:
		return (BIT(KINDS) - 1) &
		       ~(fault->type == FAULT_UNKNOWN ? 0 : BIT(KIND_UNFINISHED));
	case KIND_PROTECTION:
		return BIT(KIND_DIRTY) | BIT(KIND_NUMA) | BIT(KIND_COW) | BIT(KIND_COW_COPY) |
		       BIT(KIND_COW_REUSE) | BIT(KIND_USERFAULT);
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

/* The runtime is stripped nearly everywhere, and would otherwise put every run in doubt. */
static bool names_may_matter(const struct filter_doubt *doubt, object_id object)
{
	return doubt->tests_object || !object_is_runtime(doubt->trace, object);
}

static bool lacks_data_names(const struct filter_test *test, enum field_id field)
{
	struct trace *trace = test->doubt->trace;
	const struct fault *fault = test->fault;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (!(mapping->flags & MAPPING_LOADED) || !names_may_matter(test->doubt, mapping->object))
		return false;
	if (field != FIELD_SECTION)
		return !names_know_variables_at(trace->names, fault->mapping, fault->address);

	const struct layout *layout = names_layout(trace->names, mapping->object);

	return !layout || !layout->sections.count;
}

/* ANSWER_NO where a null means "there is none", as opposed to "not known". */
static enum answer answer_for_null(const struct filter_test *test, enum field_id field)
{
	struct trace *trace = test->doubt->trace;
	const struct fault *fault = test->fault;
	bool is_unmapped = !fault->mapping && fault->type != FAULT_UNFINISHED;
	bool is_unknown = true;

	switch (field) {
	case FIELD_FUNCTION_OFFSET:
	case FIELD_SOURCE:
		if (!names_may_matter(test->doubt,
				      catalog_site(&trace->catalog, fault->site)->object) ||
		    site_is_glue(trace, fault->site))
			return ANSWER_NO;
		return field == FIELD_SOURCE ? UNSURE_NO_DWARF : UNSURE_NO_SYMBOL;
	case FIELD_SECTION:
	case FIELD_VARIABLE:
	case FIELD_VARIABLE_OFFSET:
		if (lacks_data_names(test, field))
			return UNSURE_NO_SYMBOL;
		is_unknown = is_unmapped;
		break;
	case FIELD_REGION:
	case FIELD_FILE:
	case FIELD_FILE_OFFSET:
		is_unknown = is_unmapped;
		break;
	case FIELD_PAGE_SIZE:
		is_unknown = fault->type != FAULT_UNFINISHED;
		break;
	case FIELD_RELEASED_BY:
	case FIELD_RELEASED_IN:
		is_unknown =
			fault->concluded.refault != REFAULT_NO &&
			(fault->concluded.release || fault->concluded.refault == REFAULT_UNKNOWN ||
			 !(trace->info.flags & TRACE_EXACT_MAPPINGS));
		break;
	case FIELD_CAUSE:
	case FIELD_HOLDER:
	case FIELD_HOLDER_CALL:
	case FIELD_RUNQUEUE:
		/* cause_is_in_doubt has been asked. */
		return ANSWER_NO;
	default:
		break;
	}
	return is_unknown ? UNSURE_OF_VALUE : ANSWER_NO;
}

static enum answer compare(const struct filter_test *test, size_t index)
{
	struct filter_node *node = &test->doubt->filter->nodes.items[index];
	struct name_doubt *names = &test->doubt->comparisons[index].names;
	enum field_id field = (enum field_id)(node->field - fields);
	struct trace *trace = test->doubt->trace;
	const struct fault *fault = test->fault;
	uint64_t value;

	if (cause_is_in_doubt(trace, node, fault))
		return UNSURE_OF_CAUSE;
	/* A null counts as one for `== null`, but doesn't rule a fault out for `!= null`. */
	if (is_of_own_frame(node) && (node->op != FILTER_IS_NULL || !test->doubts_only_names))
		return caller_doubt_judge(names, node, fault, test->is_loading);
	if (node->text && test->is_in_kernel_code &&
	    (field == FIELD_FUNCTION || field == FIELD_OBJECT || field == FIELD_SOURCE))
		return ANSWER_NO;
	if (node->text && field == FIELD_FUNCTION)
		return name_doubt_function(names, fault->site);
	if (node->text && field == FIELD_STACK)
		return name_doubt_stack(names, fault, test->is_loading);
	if (!node->field->get(trace, fault, &value))
		return node->op == FILTER_IS_NULL ? ANSWER_YES : answer_for_null(test, field);
	if (node->text && field == FIELD_VARIABLE)
		return name_doubt_variable(names, fault);

	bool passes = filter_node_passes(node, trace, value);
	uint32_t others = field == FIELD_KIND ? other_kinds(fault)
			  : field == FIELD_TYPE && fault->type == FAULT_UNKNOWN
				  ? BIT(FAULT_TYPES) - 1
				  : 0;

	for (; others && !test->doubts_only_names; others &= others - 1)
		if (filter_node_passes(node, trace, (uint64_t)__builtin_ctz(others)) != passes)
			return UNSURE_OF_VALUE;
	return passes ? ANSWER_YES : ANSWER_NO;
}

static struct filter_outcome evaluate(const struct filter_test *test, size_t index)
{
	const struct filter_node *node = &test->doubt->filter->nodes.items[index];

	if (node->field) {
		enum answer answer = compare(test, index);

		test->doubt->comparisons[index].has_matched |= answer == ANSWER_YES;
		if (answer == UNSURE_OF_VALUE && test->doubts_only_names)
			answer = ANSWER_NO;
		return (struct filter_outcome){ answer, answer > ANSWER_YES ? node->field : NULL };
	}

	struct filter_outcome left = evaluate(test, node->left);
	enum answer decisive = node->op == FILTER_OR ? ANSWER_YES : ANSWER_NO;

	if (node->op == FILTER_NOT && !left.unknown)
		left.answer = left.answer == ANSWER_YES ? ANSWER_NO : ANSWER_YES;
	if (node->op == FILTER_NOT || left.answer == decisive)
		return left;

	struct filter_outcome right = evaluate(test, node->right);

	return !left.unknown || right.answer == decisive ? right : left;
}

void filter_doubt_notice(struct filter_doubt *doubt, const struct notice *notice)
{
	const struct task *task = catalog_task(&doubt->trace->catalog, notice->task);

	if (notice->type == NOTICE_EXEC && doubt->sees_every_fault)
		map_set(&doubt->loading, task->image, true);
	if (notice->type == NOTICE_FORK && task->pid == task->tid)
		map_set(&doubt->born, (uint32_t)task->pid, true);
}

/* After an exec nothing is mapped, so any other code faults before it can call the runtime. */
static bool is_still_loading(struct filter_doubt *doubt, const struct fault *fault)
{
	const struct catalog *catalog = &doubt->trace->catalog;
	uint32_t image = catalog_task(catalog, fault->task)->image;
	object_id object = catalog_site(catalog, fault->site)->object;

	if (!map_get(&doubt->loading, image))
		return false;
	if (catalog_object(catalog, object)->type == OBJECT_KERNEL ||
	    object_is_runtime(doubt->trace, object))
		return true;
	map_remove(&doubt->loading, image);
	return false;
}

struct filter_outcome filter_doubt_fault(struct filter_doubt *doubt, const struct fault *fault)
{
	struct filter_test test = { doubt, fault, is_still_loading(doubt, fault) };
	size_t root = doubt->filter->nodes.count - 1;
	struct filter_outcome outcome = evaluate(&test, root);

	/* A fault counts as the kind that it is shown as, though it may be a narrower one. */
	test.doubts_only_names = true;
	return outcome.unknown && evaluate(&test, root).answer == ANSWER_YES
		       ? (struct filter_outcome){ ANSWER_YES }
		       : outcome;
}

bool filter_doubt_has_matched(const struct filter_doubt *doubt, size_t index)
{
	return doubt->comparisons[index].has_matched;
}

static enum answer answer_for_unseen(struct filter_doubt *doubt, enum fault_type type,
				     enum fault_mode mode, bool is_in_kernel_code)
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
	struct filter_test test = { doubt, &fault, .is_in_kernel_code = is_in_kernel_code };

	return evaluate(&test, doubt->filter->nodes.count - 1).answer;
}

bool filter_might_pass(struct filter_doubt *doubt, enum fault_type type, enum fault_mode mode)
{
	return answer_for_unseen(doubt, type, mode, false) != ANSWER_NO;
}

bool filter_might_choose_in_kernel(struct filter_doubt *doubt, enum fault_type type)
{
	return answer_for_unseen(doubt, FAULT_UNKNOWN, MODE_UNKNOWN, false) != ANSWER_YES &&
	       answer_for_unseen(doubt, type, MODE_KERNEL, true) != ANSWER_NO;
}

const char *filter_blind_spot(struct filter_doubt *doubt)
{
	if (trace_lacks(doubt->trace, GAP_USER_ONLY) &&
	    filter_might_pass(doubt, FAULT_UNKNOWN, MODE_KERNEL) &&
	    !filter_might_pass(doubt, FAULT_UNKNOWN, MODE_USER))
		return "faults in kernel mode";
	/* Without durations, either only completions were seen or no fault has a type. */
	if (!(doubt->trace->info.flags & TRACE_DURATIONS) &&
	    filter_might_pass(doubt, FAULT_UNFINISHED, MODE_UNKNOWN) &&
	    !filter_might_pass(doubt, FAULT_MINOR, MODE_UNKNOWN) &&
	    !filter_might_pass(doubt, FAULT_MAJOR, MODE_UNKNOWN))
		return "unfinished faults";
	return NULL;
}

/* Whether it passes only faults of a pid or a tid that was traced. */
static bool is_tied_to_traced(const struct filter_doubt *doubt, size_t index)
{
	const struct trace *trace = doubt->trace;
	const struct filter_node *node = &doubt->filter->nodes.items[index];
	bool is_pid = node->field == &fields[FIELD_PID];

	if (!node->field && node->op == FILTER_NOT)
		return false;
	if (!node->field) {
		bool left = is_tied_to_traced(doubt, node->left);
		bool right = is_tied_to_traced(doubt, node->right);

		return node->op == FILTER_OR ? left && right : left || right;
	}
	if (node->op != FILTER_EQUAL || (!is_pid && node->field != &fields[FIELD_TID]))
		return false;
	for (task_id id = 1; id < trace->catalog.tasks.count; id++) {
		const struct task *task = catalog_task(&trace->catalog, id);

		if (node->number == (uint64_t)(is_pid ? task->pid : task->tid))
			return !map_get(&doubt->born, (uint32_t)task->pid);
	}
	return false;
}

bool filter_might_pass_elsewhere(const struct filter_doubt *doubt)
{
	return !is_tied_to_traced(doubt, doubt->filter->nodes.count - 1);
}
