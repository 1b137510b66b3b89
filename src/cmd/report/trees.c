#include "cmd/report/trees.h"

#include "query/stack_totals.h"
#include "symbol/frames.h"

struct stack_sum {
	uint32_t row;
	stack_id stack;
	site_id site; /* For faults with no stack. */
	uint32_t padding;
	struct cost cost;
	uint64_t unfinished;
};

typedef VECTOR(struct call_node) call_list;

struct row_trees *row_trees_create(struct trace *trace, enum tree_direction direction)
{
	struct row_trees *trees = NEW(struct row_trees);

	trees->trace = trace;
	trees->direction = direction;
	table_init(&trees->stacks, sizeof(struct stack_sum), offsetof(struct stack_sum, cost));
	call_tree_init(&trees->calls);
	return trees;
}

void row_trees_destroy(struct row_trees *trees)
{
	if (!trees)
		return;
	table_free(&trees->stacks);
	call_tree_free(&trees->calls);
	stack_weights_free(&trees->weights);
	free(trees);
}

void row_trees_add(struct row_trees *trees, uint32_t row, const struct fault *fault)
{
	stack_id stack = stack_weights_choose(&trees->weights, trees->trace, fault);
	struct stack_sum key = { row, stack, stack ? 0 : fault->site };
	struct stack_sum *sum = table_at(&trees->stacks, table_intern(&trees->stacks, &key));

	cost_add(&sum->cost, cost_of(fault));
	sum->unfinished += fault->type == FAULT_UNFINISHED ? fault->weight : 0;
	trees->has_stacks |= stack != 0;
}

static void add_calls(struct trace *trace, site_id site, call_list *calls)
{
	struct code_name name = names_code(trace->names, site);
	struct source_lines source = site_frames(trace, site);

	for (size_t i = 0; i + 1 < source.count; i++)
		VECTOR_PUSH(calls, (struct call_node){ .object = name.object,
						       .function = source.lines[i].function,
						       .inlined = true });
	VECTOR_PUSH(calls, (struct call_node){ .address = name.function ? 0 : name.address,
					       .object = name.object,
					       .function = name.function });
}

/* Innermost first. */
static void list_calls(struct trace *trace, const struct stack_sum *sum, call_list *calls)
{
	calls->count = 0;
	STACK_EACH(frame, &trace->catalog, sum->stack)
		add_calls(trace, frame->site, calls);
	if (sum->stack)
		return;
	add_calls(trace, sum->site, calls);
	VECTOR_PUSH(calls, (struct call_node){ .function = catalog_add_string(&trace->catalog,
									      NO_STACK_FRAME) });
}

static int heaviest_first(const struct call_node *a, const struct call_node *b, const void *trees)
{
	return COMPARE(row_trees_weight(trees, b), row_trees_weight(trees, a));
}

void row_trees_build(struct row_trees *trees, bool by_stall)
{
	call_list calls = { 0 };

	trees->by_stall = by_stall;
	for (uint32_t id = 1; id < trees->stacks.count && trees->has_stacks; id++) {
		const struct stack_sum *sum = table_at(&trees->stacks, id);
		uint32_t node =
			call_tree_add(&trees->calls, &(struct call_node){ .address = sum->row });

		list_calls(trees->trace, sum, &calls);
		for (size_t i = 0; i < calls.count; i++) {
			struct call_node *call = &calls.items[trees->direction == TREE_CALLERS
								      ? i
								      : calls.count - 1 - i];

			call->parent = node;
			node = call_tree_add(&trees->calls, call);
			call_tree_at(&trees->calls, node)->unfinished += sum->unfinished;
		}
		cost_add(&call_tree_at(&trees->calls, node)->own[SIDE_NEW], sum->cost);
	}
	VECTOR_FREE(&calls);
	call_tree_sum(&trees->calls);
	call_tree_link(&trees->calls, heaviest_first, trees);
}

const struct call_node *row_trees_root(const struct row_trees *trees, uint32_t row)
{
	return call_tree_node(&trees->calls, table_find(&trees->calls.nodes,
							&(struct call_node){ .address = row }));
}
