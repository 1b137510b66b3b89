#include "cmd/path/tree.h"

enum { MAX_NODES = 200000 };

void path_tree_init(struct path_tree *tree)
{
	*tree = (struct path_tree){ 0 };
	table_init(&tree->nodes, sizeof(struct path_node), offsetof(struct path_node, first_child));
}

void path_tree_free(struct path_tree *tree)
{
	table_free(&tree->nodes);
}

static void add_time(uint64_t *total_ns, uint64_t duration_ns)
{
	if (duration_ns != UNMEASURED)
		*total_ns = (*total_ns == UNMEASURED ? 0 : *total_ns) + duration_ns;
}

uint64_t path_tracing_ns(const struct kernel_path *path)
{
	uint64_t total_ns = UNMEASURED;

	VECTOR_EACH(call, &path->calls)
		if (call->flags & CALL_TRACEPOINT)
			add_time(&total_ns, call->duration_ns);
	return total_ns;
}

/* 0 where there is no room for it. */
static uint32_t count_call(struct path_tree *tree, const struct path_node *key)
{
	bool has_room = tree->nodes.count < MAX_NODES || !key->parent;
	uint32_t id = has_room ? table_intern(&tree->nodes, key) : table_find(&tree->nodes, key);
	struct path_node *node = table_at(&tree->nodes, id);

	tree->is_full |= !id;
	if (id && !node->calls++)
		node->total_ns = node->tracing_ns = UNMEASURED;
	return id;
}

void path_tree_add(struct path_tree *tree, enum fault_kind kind, const struct kernel_path *path,
		   unsigned depth)
{
	uint32_t parents[MAX_PATH_DEPTH + 1] = { count_call(
		tree, &(struct path_node){ .address = kind }) };
	struct path_node *top = table_at(&tree->nodes, parents[0]);

	add_time(&top->tracing_ns, path_tracing_ns(path));
	VECTOR_EACH(call, &path->calls) {
		bool is_function = call->function && !(call->flags & CALL_TARGET);
		struct path_node key = { is_function ? 0 : call->address, parents[call->depth],
					 call->function };
		uint32_t id = key.parent && call->depth < depth ? count_call(tree, &key) : 0;
		struct path_node *node = table_at(&tree->nodes, id);

		parents[call->depth + 1] = id;
		if (!id)
			continue;
		node->flags = call->flags;
		add_time(&node->total_ns, call->duration_ns);
		if (!call->depth)
			add_time(&top->total_ns, call->duration_ns);
	}
}

struct ranked {
	uint64_t weight;
	uint32_t id;
};

static int compare_lightest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(a->weight, b->weight) ?: COMPARE(b->id, a->id);
}

void path_tree_build(struct path_tree *tree)
{
	VECTOR(struct ranked) order = { 0 };

	/* Adding one puts what wasn't measured last. */
	for (uint32_t id = 1; id < tree->nodes.count; id++)
		VECTOR_PUSH(&order, (struct ranked){ path_tree_node(tree, id)->total_ns + 1, id });
	VECTOR_SORT(&order, compare_lightest_first);
	VECTOR_EACH(ranked, &order) {
		struct path_node *node = table_at(&tree->nodes, ranked->id);
		struct path_node *parent = table_at(&tree->nodes, node->parent);
		uint32_t *first = node->parent ? &parent->first_child : &tree->first_kind;

		node->next_sibling = *first;
		*first = ranked->id;
	}
	VECTOR_FREE(&order);
}
