#include "query/call_tree.h"

struct stack_sums {
	uint32_t row;
	stack_id stack;
	uint64_t faults;
	uint64_t stall_ns;
};

typedef VECTOR(struct call_node) call_path;

struct call_tree *call_tree_create(struct trace *trace, enum tree_direction direction)
{
	struct call_tree *tree = NEW(struct call_tree);

	tree->trace = trace;
	tree->direction = direction;
	table_init(&tree->stacks, sizeof(struct stack_sums), offsetof(struct stack_sums, faults));
	table_init(&tree->nodes, sizeof(struct call_node), offsetof(struct call_node, first_child));
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	table_free(&tree->stacks);
	table_free(&tree->nodes);
	free(tree);
}

void call_tree_add(struct call_tree *tree, uint32_t row, const struct fault *fault)
{
	if (!fault->stack)
		return;

	struct stack_sums key = { .row = row, .stack = fault->stack };
	struct stack_sums *sums = table_at(&tree->stacks, table_intern(&tree->stacks, &key));

	sums->faults += fault->weight;
	sums->stall_ns += fault_stall_ns(fault);
}

/* Innermost first. */
static void list_calls(struct trace *trace, stack_id stack, call_path *path)
{
	for (path->count = 0; stack; stack = catalog_frame(&trace->catalog, stack)->caller) {
		site_id site = catalog_frame(&trace->catalog, stack)->site;
		struct code_name name = names_code(trace->names, site);
		struct source_lines source = trace->needs.source_lines
						     ? names_source(trace->names, site)
						     : (struct source_lines){ 0 };

		for (size_t i = 0; i + 1 < source.count; i++)
			VECTOR_PUSH(path, (struct call_node){ .object = name.object,
							      .function = source.lines[i].function,
							      .inlined = true });
		VECTOR_PUSH(path, (struct call_node){ .address = name.function ? 0 : name.address,
						      .object = name.object,
						      .function = name.function });
	}
}

static uint32_t add_to_node(struct call_tree *tree, const struct call_node *key,
			    const struct stack_sums *sums)
{
	uint32_t id = table_intern(&tree->nodes, key);
	struct call_node *node = table_at(&tree->nodes, id);

	node->faults += sums->faults;
	node->stall_ns += sums->stall_ns;
	return id;
}

static int compare_lightest_first(const void *left, const void *right, void *context)
{
	const struct call_tree *tree = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(call_node_weight(tree, table_at(&tree->nodes, a)),
		       call_node_weight(tree, table_at(&tree->nodes, b)))
		       ?: COMPARE(b, a);
}

static void link_children(struct call_tree *tree)
{
	uint32_t count = tree->nodes.count;
	AUTO_FREE uint32_t *ids = memory_zeroed(count, sizeof(*ids));

	for (uint32_t id = 0; id < count; id++)
		ids[id] = id;
	qsort_r(ids, count, sizeof(*ids), compare_lightest_first, tree);
	for (uint32_t i = 0; i < count; i++) {
		struct call_node *node = table_at(&tree->nodes, ids[i]);
		struct call_node *parent = table_at(&tree->nodes, node->parent);

		if (!node->parent)
			continue;
		node->next_sibling = parent->first_child;
		parent->first_child = ids[i];
	}
}

void call_tree_build(struct call_tree *tree, bool by_stall)
{
	call_path path = { 0 };

	tree->by_stall = by_stall;
	for (uint32_t id = 1; id < tree->stacks.count; id++) {
		const struct stack_sums *sums = table_at(&tree->stacks, id);
		uint32_t node =
			add_to_node(tree, &(struct call_node){ .address = sums->row }, sums);

		list_calls(tree->trace, sums->stack, &path);
		for (size_t i = 0; i < path.count; i++) {
			struct call_node *call =
				&path.items[tree->direction == TREE_CALLERS ? i
									    : path.count - 1 - i];

			call->parent = node;
			node = add_to_node(tree, call, sums);
		}
	}
	VECTOR_FREE(&path);
	link_children(tree);
}

const struct call_node *call_tree_root(const struct call_tree *tree, uint32_t row)
{
	return call_tree_node(tree,
			      table_find(&tree->nodes, &(struct call_node){ .address = row }));
}
