#include "cmd/path/views.h"

#include "base/text.h"
#include "render/values.h"

#include <inttypes.h>

static void add_name(struct buffer *out, const struct trace *trace, string_id function,
		     uint64_t address)
{
	if (function)
		text_printable(out, trace_string(trace, function));
	else
		buffer_hex(out, address);
}

static void add_text_line(struct buffer *out, const struct trace *trace,
			  const struct kernel_call *call)
{
	const char *name = trace_string(trace, call->function) ?: "";

	buffer_repeat(out, ' ', 2 * (size_t)call->depth);
	/* Its function's name alone would read as a call. */
	if (call->flags & CALL_TARGET && call->function) {
		buffer_hex(out, call->address);
		buffer_text(out, " in ");
	}
	add_name(out, trace, call->function, call->address);
	buffer_text(out, call->flags & CALL_INTERRUPT && name[0] != '[' ? " [interrupt]\n" : "\n");
}

/* Tracing overhead is known only for the tracepoint method. */
static uint64_t if_whole_cost(const struct trace *trace, uint64_t tracing_ns)
{
	return trace->paths.tracepoint_cost_ns ? tracing_ns : UNMEASURED;
}

void path_text(struct buffer *out, const struct trace *trace, const struct kernel_path *path,
	       unsigned depth)
{
	enum { TIME_WIDTH = 18 };

	if (!path || !path->calls.count) {
		buffer_format(out, "%*s  (no calls were seen)\n", TIME_WIDTH, "");
		return;
	}
	VECTOR_EACH(call, &path->calls) {
		if (call->depth >= depth)
			continue;
		buffer_format(out, "%*s  ", TIME_WIDTH, show_time(call->duration_ns).text);
		add_text_line(out, trace, call);
	}

	uint64_t tracing_ns = if_whole_cost(trace, path_tracing_ns(path));

	if (tracing_ns != UNMEASURED)
		buffer_format(out, "%*s  (about %s of this is the cost of tracing)\n", TIME_WIDTH,
			      "", show_time(tracing_ns).text);
	if (path->is_cut)
		buffer_format(out, "%*s  (some calls are missing)\n", TIME_WIDTH, "");
}

static void open_json_call(struct buffer *out, const struct trace *trace,
			   const struct kernel_call *call)
{
	json_object(out, NULL);
	json_text(out, "function", trace_string(trace, call->function));
	if (!call->function || call->flags & CALL_TARGET) {
		json_key(out, "address");
		buffer_format(out, "\"0x%" PRIx64 "\"", call->address);
	}
	json_number(out, "duration_ns", call->duration_ns);
	if (call->flags & CALL_INTERRUPT)
		json_bool(out, "interrupt", true);
	if (call->flags & CALL_TRACEPOINT)
		json_bool(out, "tracing", true);
	if (call->flags & CALL_TARGET)
		json_bool(out, "branch_target", true);
}

static void close_json_call(struct buffer *out)
{
	json_end_array(out);
	json_end_object(out);
}

void path_json(struct buffer *out, const struct trace *trace, const struct kernel_path *path,
	       unsigned depth)
{
	const struct kernel_path missing = { .is_cut = true };
	unsigned open = 0;

	path = path ?: &missing;
	json_number(out, "tracing_ns", if_whole_cost(trace, path_tracing_ns(path)));
	json_bool(out, "calls_missing", path->is_cut);
	json_array(out, "calls");
	VECTOR_EACH(call, &path->calls) {
		if (call->depth >= depth)
			continue;
		for (; open > call->depth; open--)
			close_json_call(out);
		open_json_call(out, trace, call);
		json_array(out, "calls");
		open++;
	}
	for (; open; open--)
		close_json_call(out);
	json_end_array(out);
}

static struct kernel_call call_of(const struct call_node *node, uint16_t depth)
{
	return (struct kernel_call){ node->address, node->total_ns, node->function, depth,
				     (uint16_t)node->flags };
}

static uint64_t mean_ns(uint64_t total_ns, uint64_t count)
{
	return total_ns == UNMEASURED ? UNMEASURED : total_ns / count;
}

static void branch_text(struct buffer *out, const struct trace *trace, const struct path_tree *tree,
			const struct call_node *kind, const struct call_node *parent,
			uint16_t depth, bool is_slowest)
{
	CALL_TREE_EACH(node, &tree->calls, parent) {
		struct kernel_call call = call_of(node, depth);

		is_slowest &= node->total_ns != UNMEASURED && !node->flags;
		if (node->total_ns == UNMEASURED || !kind->total_ns || kind->total_ns == UNMEASURED)
			buffer_format(out, "%6s", "?");
		else
			buffer_format(out, "%5.1f%%",
				      100 * (double)node->total_ns / (double)kind->total_ns);
		buffer_format(out, " %9s %9s %c ",
			      show_time(mean_ns(node->total_ns, node->calls)).text,
			      show_count(node->calls).text, is_slowest ? '*' : ' ');
		add_text_line(out, trace, &call);
		branch_text(out, trace, tree, kind, node, depth + 1, is_slowest);
		is_slowest = false;
	}
}

void path_tree_text(struct buffer *out, const struct trace *trace, const struct path_tree *tree)
{
	CALL_TREE_EACH(kind, &tree->calls, call_tree_at(&tree->calls, 0)) {
		uint64_t tracing_ns = if_whole_cost(trace, kind->tracing_ns);

		buffer_format(out, "\n%s: %s fault%s", fault_kind_names[kind->address],
			      show_count(kind->calls).text, plural(kind->calls));
		if (kind->total_ns != UNMEASURED)
			buffer_format(out, ", %s each on average",
				      show_time(mean_ns(kind->total_ns, kind->calls)).text);
		if (tracing_ns != UNMEASURED)
			buffer_format(out, ", of which about %s is the cost of tracing",
				      show_time(mean_ns(tracing_ns, kind->calls)).text);
		buffer_format(out, "\n%6s %9s %9s   function (* marks the slowest branch)\n",
			      "share", "mean", "calls");
		branch_text(out, trace, tree, kind, kind, 0, true);
	}
}

static void branch_json(struct buffer *out, const struct trace *trace, const struct path_tree *tree,
			const struct call_node *parent)
{
	json_array(out, "calls");
	CALL_TREE_EACH(node, &tree->calls, parent) {
		struct kernel_call call = call_of(node, 0);

		open_json_call(out, trace, &call);
		json_number(out, "count", node->calls);
		branch_json(out, trace, tree, node);
	}
	close_json_call(out);
}

void path_tree_json(struct buffer *out, const struct trace *trace, const struct path_tree *tree)
{
	json_array(out, "kinds");
	CALL_TREE_EACH(kind, &tree->calls, call_tree_at(&tree->calls, 0)) {
		json_object(out, NULL);
		json_text(out, "kind", fault_kind_names[kind->address]);
		json_number(out, "faults", kind->calls);
		json_number(out, "duration_ns", kind->total_ns);
		json_number(out, "tracing_ns", if_whole_cost(trace, kind->tracing_ns));
		branch_json(out, trace, tree, kind);
	}
	json_end_array(out);
}

static uint64_t own_ns(const struct path_tree *tree, const struct call_node *node)
{
	uint64_t left_ns = node->total_ns == UNMEASURED ? 0 : node->total_ns;

	CALL_TREE_EACH(child, &tree->calls, node)
		if (child->total_ns != UNMEASURED)
			left_ns -= MIN(left_ns, child->total_ns);
	return left_ns;
}

static void branch_folded(struct buffer *out, const struct trace *trace,
			  const struct path_tree *tree, const struct call_node *parent,
			  struct buffer *stack, bool is_timed)
{
	const size_t length = stack->size;

	CALL_TREE_EACH(node, &tree->calls, parent) {
		uint64_t weight = is_timed ? own_ns(tree, node) : node->calls;

		buffer_char(stack, ';');
		add_name(stack, trace, node->function, node->address);
		if (weight) {
			buffer_add(out, stack->bytes, stack->size);
			buffer_char(out, ' ');
			buffer_decimal(out, weight);
			buffer_char(out, '\n');
		}
		branch_folded(out, trace, tree, node, stack, is_timed);
		stack->size = length;
	}
}

void path_tree_folded(struct buffer *out, const struct trace *trace, const struct path_tree *tree)
{
	const struct call_node *slowest =
		call_tree_node(&tree->calls, call_tree_at(&tree->calls, 0)->first_child);
	AUTO_BUFFER stack = { 0 };

	CALL_TREE_EACH(kind, &tree->calls, call_tree_at(&tree->calls, 0)) {
		stack.size = 0;
		buffer_text(&stack, fault_kind_names[kind->address]);
		branch_folded(out, trace, tree, kind, &stack, slowest->total_ns != UNMEASURED);
	}
}
