#include "query/filter.h"

#include "base/text.h"
#include "query/listed_names.h"
#include "symbol/frames.h"
#include "symbol/function_name.h"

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
	VECTOR_EACH(node, &filter->nodes) {
		free(node->text);
		strings_free(&node->names);
	}
	VECTOR_FREE(&filter->nodes);
	free(filter);
}

struct filter *filter_of_names(enum field_id field, struct strings *names)
{
	struct filter *filter = NEW(struct filter);

	VECTOR_PUSH(&filter->nodes, (struct filter_node){ .op = FILTER_LISTED,
							  .field = &fields[field],
							  .names = *names });
	*names = (struct strings){ 0 };
	return filter;
}

struct filter *filter_join(struct filter *first, struct filter *second)
{
	if (!first)
		return second;

	size_t shift = first->nodes.count;

	VECTOR_EACH(node, &second->nodes) {
		node->left += shift;
		node->right += shift;
		VECTOR_PUSH(&first->nodes, *node);
	}
	VECTOR_PUSH(&first->nodes, (struct filter_node){ .op = FILTER_AND,
							 .left = shift - 1,
							 .right = first->nodes.count - 1 });
	second->nodes.count = 0;
	filter_destroy(second);
	return first;
}

field_set filter_fields(const struct filter *filter)
{
	field_set named = 0;

	VECTOR_EACH(node, &filter->nodes)
		named |= node->field ? field_bit(node->field) : 0;
	return named;
}

static bool start_passes(const struct filter_node *node, const char *pattern, const char *text,
			 size_t length)
{
	/* Equality lets "[heap]" match itself, though as a glob it is a set of letters. */
	if (strlen(pattern) == length && memcmp(pattern, text, length) == 0)
		return true;
	if (node->op != FILTER_GLOB)
		return false;

	AUTO_FREE char *start = text[length] ? string_format("%.*s", (int)length, text) : NULL;

	return fnmatch(pattern, start ?: text, 0) == 0;
}

bool filter_node_is_of_symbols(const struct filter_node *node)
{
	return field_bit(node->field) &
	       (FIELD_BIT(FUNCTION) | FIELD_BIT(STACK) | FIELD_BIT(VARIABLE) |
		FIELD_BIT(RELEASED_IN) | FIELD_BIT(CALLER) | FIELD_BIT(ALLOCATED_IN));
}

/* A line has folders only where its file has a namesake, and matches without them too. */
static bool ending_passes(const struct filter_node *node, const char *place)
{
	if (!(field_bit(node->field) & SOURCE_FIELDS))
		return false;
	for (const char *rest = place; (rest = strchr(rest, '/')); rest++)
		if (start_passes(node, node->text, rest + 1, strlen(rest + 1)))
			return true;
	return false;
}

bool filter_node_names(const struct filter_node *node, const char *name)
{
	const char *pattern = node->text;

	if (!name || !filter_node_is_of_symbols(node))
		return name && (start_passes(node, pattern, name, strlen(name)) ||
				ending_passes(node, name));

	size_t plain = function_name_plain(name), uncloned = function_name_uncloned(name);

	if (start_passes(node, pattern, name, plain))
		return true;
	/* Otherwise "*Table*" would match every C++ function that takes one. */
	if (plain < uncloned && !strchr(pattern, '(')) {
		AUTO_FREE char *piece = string_format("%.*s%s", (int)plain, name, name + uncloned);

		return start_passes(node, pattern, piece, strlen(piece));
	}
	return start_passes(node, pattern, name, uncloned) ||
	       start_passes(node, pattern, name, strlen(name));
}

bool filter_node_may_name(const struct filter_node *node, const char *name)
{
	AUTO_FREE char *plain =
		string_format("%.*s", (int)function_name_plain(node->text), node->text);

	/* DWARF doesn't number lambdas as their symbols do. */
	return filter_node_names(node, name) || start_passes(node, plain, name, strlen(name)) ||
	       (strstr(plain, "{lambda") && text_ends(name, "operator()"));
}

bool filter_node_has_wildcards(const struct filter_node *node)
{
	return node->op == FILTER_GLOB && strpbrk(node->text, "*?[");
}

static bool text_passes(const struct filter_node *node, const char *text)
{
	if (!text || !filter_node_is_of_symbols(node) || !function_name_is_shared(text))
		return filter_node_names(node, text);
	for (const char *rest = text; rest;) {
		AUTO_FREE char *name = function_name_next(&rest);

		if (filter_node_names(node, name))
			return true;
	}
	return text_equal(text, node->text);
}

static bool site_passes(const struct filter_node *node, struct trace *trace, site_id site)
{
	struct source_lines source = site_frames(trace, site);

	for (size_t i = 0; i + 1 < source.count; i++)
		if (text_passes(node, trace_string(trace, source.lines[i].function)))
			return true;
	return text_passes(node, trace_string(trace, names_code(trace->names, site).function));
}

/* For `function`, the value is the site, since what was inlined there differs within a function. */
static bool value_passes(const struct filter_node *node, struct trace *trace, uint64_t value)
{
	if (node->field == &fields[FIELD_FUNCTION])
		return site_passes(node, trace, (site_id)value);
	if (node->field->type != VALUE_STACK)
		return text_passes(node, field_text(trace, node->field, value));
	STACK_EACH(frame, &trace->catalog, (stack_id)value)
		if (site_passes(node, trace, frame->site))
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

static bool is_listed(const struct filter_node *node, struct trace *trace, uint32_t value)
{
	if (node->field == &fields[FIELD_FUNCTION])
		return function_is_listed(&node->names, trace, value);
	if (node->field == &fields[FIELD_OBJECT])
		return object_is_listed(&node->names, trace, value);
	return strings_find(&node->names, trace_string(trace, value));
}

/* Code goes by its site, which knows a function's other names and an object's path. */
static bool list_passes(struct filter_node *node, struct trace *trace, const struct fault *fault)
{
	uint64_t value;

	if (!node->field->get(trace, fault, &value))
		return false;
	if (node->field != &fields[FIELD_COMM])
		value = fault->site;
	if (!map_get(&node->verdicts, value))
		map_set(&node->verdicts, value, is_listed(node, trace, (uint32_t)value) ? 2 : 1);
	return map_get(&node->verdicts, value) == 2;
}

static bool compare(struct filter_node *node, struct trace *trace, const struct fault *fault)
{
	uint64_t value;

	if (!node->field->get(trace, fault, &value))
		return node->op == FILTER_IS_NULL;
	return filter_node_passes(node, trace,
				  node->field == &fields[FIELD_FUNCTION] ? fault->site : value);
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
	case FILTER_LISTED:
		return list_passes(node, trace, fault);
	default:
		return compare(node, trace, fault);
	}
}

bool filter_part_matches(struct filter *filter, size_t index, struct trace *trace,
			 const struct fault *fault)
{
	if (filter->round != trace->forgetting.rounds)
		filter_forget(filter);
	filter->round = trace->forgetting.rounds;
	return evaluate(filter, index, trace, fault);
}

bool filter_matches(struct filter *filter, struct trace *trace, const struct fault *fault)
{
	return filter_part_matches(filter, filter->nodes.count - 1, trace, fault);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds a filter's depth. */
static unsigned outcome_of(const struct filter *filter, size_t index, comparison_judge *judge,
			   void *context)
{
	const struct filter_node *node = &filter->nodes.items[index];

	if (node->field)
		return judge(filter, index, context);

	unsigned left = outcome_of(filter, node->left, judge, context);

	if (node->op == FILTER_NOT)
		return left == EITHER ? EITHER : left ^ EITHER;

	unsigned right = outcome_of(filter, node->right, judge, context);
	unsigned decisive = node->op == FILTER_OR ? MAY_PASS : MAY_FAIL;

	return ((left | right) & decisive) | (left & right);
}

bool filter_may_pass(const struct filter *filter, comparison_judge *judge, void *context)
{
	return outcome_of(filter, filter->nodes.count - 1, judge, context) & MAY_PASS;
}
