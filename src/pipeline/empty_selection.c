/* Finds options that select nothing: where it can, before a run is spent on showing that. */
#include "pipeline/pipeline.h"

/* All that is fixed about a fault that might come. */
struct candidate {
	enum fault_type type;
	enum fault_mode mode;
	field_set absent; /* The fields that it can't have. */
	bool is_unprivileged;
};

static bool needs_root(const struct filter_node *node)
{
	switch ((enum field_id)(node->field - fields)) {
	case FIELD_MODE:
		return node->number == MODE_KERNEL;
	case FIELD_KIND:
		return node->number == KIND_ZERO || node->number == KIND_COW_COPY ||
		       node->number == KIND_COW_REUSE;
	case FIELD_RELEASED_BY:
		return true;
	default:
		return false;
	}
}

static unsigned compare(const struct filter *filter, size_t index, void *context)
{
	const struct filter_node *node = &filter->nodes.items[index];
	const struct candidate *candidate = context;
	enum field_id field = (enum field_id)(node->field - fields);

	if (field_bit(node->field) & candidate->absent)
		return node->op == FILTER_IS_NULL ? MAY_PASS : MAY_FAIL;
	if (node->op == FILTER_EQUAL && candidate->is_unprivileged && needs_root(node))
		return MAY_FAIL;
	if (node->op != FILTER_EQUAL || (field != FIELD_TYPE && field != FIELD_MODE))
		return EITHER;
	return node->number == (field == FIELD_TYPE ? (unsigned)candidate->type
						    : (unsigned)candidate->mode)
		       ? MAY_PASS
		       : MAY_FAIL;
}

static bool can_pass(const struct filter *filter, enum fault_type only_type, field_set absent,
		     bool is_unprivileged)
{
	for (enum fault_type type = 0; type < FAULT_TYPES; type++)
		for (enum fault_mode mode = 0; mode < MODES && (!only_type || type == only_type);
		     mode++)
			if (filter_may_pass(
				    filter, compare,
				    &(struct candidate){ type, mode, absent, is_unprivileged }))
				return true;
	return false;
}

static field_set absent_fields(const struct trace *trace)
{
	if (!(trace->info.flags & TRACE_DURATIONS))
		return FIELD_BIT(DURATION) | FIELD_BIT(BLOCKED) | CAUSE_FIELDS;
	return trace->info.flags & TRACE_CAUSES ? 0 : CAUSE_FIELDS;
}

bool selection_can_pass(const struct filter *filter, const struct trace *trace)
{
	return can_pass(filter, trace->needs.only_type, absent_fields(trace),
			trace_lacks(trace, GAP_USER_ONLY));
}

struct error *selection_check_possible(const struct options *options, const struct trace *trace)
{
	const struct selection *selection = &options->selection;
	/* check has a status of its own for a question that it can't answer. */
	const struct filter *filter = selection->keeps_unmatched ? NULL : selection->filter;
	bool is_timed = trace->info.flags & TRACE_DURATIONS;
	enum fault_type only_type = trace->needs.only_type;
	uint64_t length_ns = options->target.duration_ns;

	if (selection->filter && (options->is_live || selection->keeps_unmatched) &&
	    !can_pass(selection->filter, only_type, 0, false))
		return error_remedy(error_new("nothing can be selected: the conditions on type or "
					      "mode rule each other out"),
				    "to take either of two, join them with || in one --filter");
	if (!options->is_live)
		return NULL;
	if (length_ns && selection->from_ns >= length_ns)
		return error_remedy(
			error_new("nothing can be selected: --from is past the end of --for"),
			"to start late, use -D");
	if (!is_timed && ((trace->needs.min_duration_ns && !trace_needs(trace, NEED_SYSCALLS)) ||
			  (filter && !can_pass(filter, only_type, absent_fields(trace), false))))
		return error_remedy(
			error_new("nothing can be selected by duration: %s measures none",
				  options->capture.light	? "--light"
				  : options->capture.period > 1 ? "-c"
								: "this kernel"),
			"leave out one of the two");
	if (filter && !can_pass(filter, only_type, absent_fields(trace), false))
		return error_remedy(
			error_new("nothing can be selected by cause: --no-causes finds none"),
			"leave out one of the two");
	return NULL;
}

void selection_remark_if_empty(const struct pipeline *pipeline)
{
	field_set listed = pipeline->options->selection.listed;
	struct trace *trace = pipeline->trace;
	const char *separator = "\nto list what the input has, run report with only -i and --by ";
	AUTO_BUFFER remedy = { 0 };

	/* To check, an empty selection is the best of results. */
	if (pipeline->options->selection.keeps_unmatched)
		return;
	if (trace->totals.matched || !totals_faults(&trace->totals) ||
	    (!listed && !pipeline->times.count))
		return;
	for (const struct field *field = fields; field < fields + FIELDS; field++)
		if (listed & field_bit(field)) {
			buffer_format(&remedy, "%s%s", separator, field->name);
			separator = ",";
		}
	if (listed & FIELD_BIT(COMM))
		buffer_text(&remedy, "\nthe kernel keeps only 15 bytes of a thread's name");
	if (listed & (FIELD_BIT(COMM) | FIELD_BIT(FUNCTION) | FIELD_BIT(OBJECT)))
		buffer_text(&remedy, "\nnames must be whole; for a pattern, use --filter with ~");
	if (pipeline->times.count)
		buffer_format(&remedy, "\nthe input runs from %s to %s",
			      show_clock(trace->info.start_ns).text,
			      show_clock(trace->info.end_ns).text);
	remark(&trace->remarks, REMARK_ALERT, "no fault was selected by: %s%s",
	       trace_string(trace, trace->gaps.filter_to_save), buffer_string(&remedy));
}
