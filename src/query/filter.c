#include "query/filter.h"

#include "base/text.h"
#include "symbol/names.h"

#include <fnmatch.h>

void filter_forget(struct filter *filter)
{
	VECTOR_EACH(node, &filter->nodes)
		map_free(&node->verdicts);
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	filter_forget(filter);
	VECTOR_EACH(node, &filter->nodes)
		free(node->text);
	VECTOR_FREE(&filter->nodes);
	free(filter);
}

field_set filter_fields(const struct filter *filter)
{
	field_set named = 0;

	VECTOR_EACH(node, &filter->nodes)
		named |= node->field ? field_bit(node->field) : 0;
	return named;
}

static bool text_passes(const struct filter_node *node, const char *text)
{
	/* Equality lets "[heap]" match itself, though as a glob it is a set of letters. */
	return text && (text_equal(text, node->text) ||
			(node->op == FILTER_GLOB && fnmatch(node->text, text, 0) == 0));
}

static bool value_passes(const struct filter_node *node, struct trace *trace, uint64_t value)
{
	if (node->field->type != VALUE_STACK)
		return text_passes(node, field_text(trace, node->field, value));
	STACK_EACH(frame, &trace->catalog, (stack_id)value)
		if (text_passes(node, trace_string(trace,
						   names_code(trace->names, frame->site).function)))
			return true;
	return false;
}

bool filter_node_passes(struct filter_node *node, struct trace *trace, uint64_t value)
{
	if (node->text) {
		if (!map_get(&node->verdicts, value))
			map_set(&node->verdicts, value, value_passes(node, trace, value) ? 2 : 1);
		return map_get(&node->verdicts, value) == 2;
	}
	switch (node->op) {
	case FILTER_EQUAL:
		return value == node->number;
	case FILTER_LESS:
		return value < node->number;
	case FILTER_GREATER:
		return value > node->number;
	case FILTER_AT_MOST:
		return value <= node->number;
	case FILTER_AT_LEAST:
		return value >= node->number;
	default:
		return false;
	}
}

static bool compare(struct filter_node *node, struct trace *trace, const struct fault *fault)
{
	uint64_t value;

	return node->field->get(trace, fault, &value) ? filter_node_passes(node, trace, value)
						      : node->op == FILTER_IS_NULL;
}

static bool evaluate(struct filter *filter, size_t index, struct trace *trace,
		     const struct fault *fault)
{
	struct filter_node *node = &filter->nodes.items[index];

	switch (node->op) {
	case FILTER_OR:
		return evaluate(filter, node->left, trace, fault) ||
		       evaluate(filter, node->right, trace, fault);
	case FILTER_AND:
		return evaluate(filter, node->left, trace, fault) &&
		       evaluate(filter, node->right, trace, fault);
	case FILTER_NOT:
		return !evaluate(filter, node->left, trace, fault);
	default:
		return compare(node, trace, fault);
	}
}

bool filter_matches(struct filter *filter, struct trace *trace, const struct fault *fault)
{
	return evaluate(filter, filter->nodes.count - 1, trace, fault);
}
