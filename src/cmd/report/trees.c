#include "cmd/report/trees.h"

#include "symbol/frames.h"

struct stack_sum {
	uint32_t row;
	stack_id stack;
	struct cost cost;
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
	free(trees);
}

void row_trees_add(struct row_trees *trees, uint32_t row, const struct fault *fault)
{
	if (!fault->stack)
		return;

	uint32_t id = table_intern(&trees->stacks, &(struct stack_sum){ row, fault->stack });

	cost_add(&((struct stack_sum *)table_at(&trees->stacks, id))->cost, cost_of(fault));
}

/* Innermost first. */
static void list_calls(struct trace *trace, stack_id stack, call_list *calls)
{
	calls->count = 0;
	STACK_EACH(frame, &trace->catalog, stack) {
		struct code_name name = names_code(trace->names, frame->site);
		struct source_lines source = site_frames(trace, frame->site);

		for (size_t i = 0; i + 1 < source.count; i++)
			VECTOR_PUSH(calls, (struct call_node){ .object = name.object,
							       .function = source.lines[i].function,
							       .inlined = true });
		VECTOR_PUSH(calls, (struct call_node){ .address = name.function ? 0 : name.address,
						       .object = name.object,
						       .function = name.function });
	}
}

static int heaviest_first(const struct call_node *a, const struct call_node *b, const void *trees)
{
	return COMPARE(row_trees_weight(trees, b), row_trees_weight(trees, a));
}

void row_trees_build(struct row_trees *trees, bool by_stall)
{
	call_list calls = { 0 };

	trees->by_stall = by_stall;
	for (uint32_t id = 1; id < trees->stacks.count; id++) {
		const struct stack_sum *sum = table_at(&trees->stacks, id);
		uint32_t node =
			call_tree_add(&trees->calls, &(struct call_node){ .address = sum->row });

		list_calls(trees->trace, sum->stack, &calls);
		for (size_t i = 0; i < calls.count; i++) {
			struct call_node *call = &calls.items[trees->direction == TREE_CALLERS
								      ? i
								      : calls.count - 1 - i];

			call->parent = node;
			node = call_tree_add(&trees->calls, call);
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
