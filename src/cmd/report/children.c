#include "cmd/report/children.h"

struct children *children_create(struct grouping *rows, struct row_trees *trees,
				 struct filter *frames)
{
	struct children *children = NEW(struct children);

	children->rows = rows;
	children->trees = trees;
	children->frames = frames;
	return children;
}

void children_destroy(struct children *children)
{
	if (!children)
		return;
	VECTOR_FREE(&children->by_row);
	stack_weights_free(&children->weights);
	free(children);
}

/* A row that comes twice in one stack, as with recursion, counts the fault once. */
static void count_once(struct children *children, const struct fault *fault,
		       const struct fault *as_counted)
{
	if (children->frames &&
	    !filter_matches(children->frames, grouping_trace(children->rows), as_counted))
		return;

	uint32_t id = grouping_row_of(children->rows, as_counted);
	struct child_row *row = VECTOR_AT(&children->by_row, id);

	if (row->last_fault == children->faults_seen)
		return;
	if (as_counted == fault)
		cost_add(&row->own, cost_of(fault));
	row->last_fault = children->faults_seen;
	grouping_add(children->rows, as_counted);
	if (children->trees)
		row_trees_add(children->trees, id, fault);
}

void children_add(struct children *children, const struct fault *fault)
{
	const struct trace *trace = grouping_trace(children->rows);
	stack_id stack = stack_weights_choose(&children->weights, trace, fault);
	struct fault caller = *fault;

	children->faults_seen++;
	cost_add(&children->total, cost_of(fault));
	count_once(children, fault, fault);
	if (!stack)
		return;
	/* A frame has a site, but not the address that it ran at. */
	caller.evidence |= EVIDENCE_NO_IP;
	STACK_EACH(frame, &trace->catalog, catalog_frame(&trace->catalog, stack)->caller) {
		caller.site = frame->site;
		count_once(children, fault, &caller);
	}
}

struct group_rows children_rank(struct children *children, enum figure order, size_t top)
{
	struct group_rows rows = grouping_rank(children->rows, order, top);

	if (children->frames && children->total.faults && !children->by_row.count)
		remark(&grouping_trace(children->rows)->remarks, REMARK_ALERT,
		       "no frame was selected by --symbols or --dsos\n"
		       "to list their whole names, give --children without them");
	rows.faults = children->total.faults;
	if (rows.stall_ns != UNMEASURED)
		rows.stall_ns = children->total.stall_ns;
	return rows;
}

struct cost children_own_cost(const struct children *children, const struct group_row *row)
{
	struct cost own = children->by_row.items[row->id].own;

	if (row->figures[FIGURE_STALL] == UNMEASURED)
		own.stall_ns = UNMEASURED;
	return own;
}
