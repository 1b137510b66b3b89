#include "cmd/path/tree.h"

enum { MAX_NODES = 200000 };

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
static uint32_t count_call(struct path_tree *tree, const struct call_node *key)
{
	bool has_room = tree->calls.nodes.count < MAX_NODES || !key->parent;
	uint32_t id =
		has_room ? call_tree_add(&tree->calls, key) : table_find(&tree->calls.nodes, key);
	struct call_node *node = call_tree_at(&tree->calls, id);

	tree->is_full |= !id;
	if (id && !node->calls++)
		node->total_ns = node->tracing_ns = UNMEASURED;
	return id;
}

void path_tree_add(struct path_tree *tree, enum fault_kind kind, const struct kernel_path *path,
		   unsigned depth)
{
	uint32_t parents[MAX_PATH_DEPTH + 1] = { count_call(
		tree, &(struct call_node){ .address = kind }) };
	struct call_node *top = call_tree_at(&tree->calls, parents[0]);

	add_time(&top->tracing_ns, path_tracing_ns(path));
	VECTOR_EACH(call, &path->calls) {
		bool is_function = call->function && !(call->flags & CALL_TARGET);
		struct call_node key = { is_function ? 0 : call->address, parents[call->depth],
					 .function = call->function };
		uint32_t id = key.parent && call->depth < depth ? count_call(tree, &key) : 0;
		struct call_node *node = call_tree_at(&tree->calls, id);

		parents[call->depth + 1] = id;
		if (!id)
			continue;
		node->flags = call->flags;
		add_time(&node->total_ns, call->duration_ns);
		if (!call->depth)
			add_time(&top->total_ns, call->duration_ns);
	}
}

static int slowest_first(const struct call_node *a, const struct call_node *b, const void *context)
{
	/* Adding one takes UNMEASURED round to 0, and so puts it last. */
	return COMPARE(b->total_ns + 1, a->total_ns + 1);
}

void path_tree_build(struct path_tree *tree)
{
	call_tree_link(&tree->calls, slowest_first, NULL);
}
