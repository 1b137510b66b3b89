#include "query/call_tree.h"

struct ordering {
	const struct call_tree *tree;
	call_order *order;
	const void *context;
};

void call_tree_init(struct call_tree *tree)
{
	table_init(&tree->nodes, sizeof(struct call_node), offsetof(struct call_node, first_child));
}

void call_tree_free(struct call_tree *tree)
{
	table_free(&tree->nodes);
}

uint32_t call_tree_add(struct call_tree *tree, const struct call_node *key)
{
	uint32_t id = table_intern(&tree->nodes, key);

	call_tree_at(tree, id)->depth =
		key->parent ? call_tree_at(tree, key->parent)->depth + 1 : 0;
	return id;
}

void call_tree_sum(struct call_tree *tree)
{
	for (uint32_t id = tree->nodes.count; --id;) {
		struct call_node *node = call_tree_at(tree, id);

		for (size_t side = 0; side < SIDES; side++) {
			cost_add(&node->total[side], node->own[side]);
			cost_add(&call_tree_at(tree, node->parent)->total[side], node->total[side]);
		}
	}
}

static int compare_ids(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return ordering->order(call_tree_at(ordering->tree, a), call_tree_at(ordering->tree, b),
			       ordering->context)
		       ?: COMPARE(a, b);
}

void call_tree_link(struct call_tree *tree, call_order *order, const void *context)
{
	uint32_t count = tree->nodes.count - 1;
	AUTO_FREE uint32_t *ids = memory_zeroed(count + 1, sizeof(*ids));

	for (uint32_t i = 0; i < count; i++)
		ids[i] = i + 1;
	qsort_r(ids, count, sizeof(*ids), compare_ids, &(struct ordering){ tree, order, context });
	for (uint32_t i = count; i--;) {
		struct call_node *node = call_tree_at(tree, ids[i]);

		node->next_sibling = call_tree_at(tree, node->parent)->first_child;
		call_tree_at(tree, node->parent)->first_child = ids[i];
	}
}
