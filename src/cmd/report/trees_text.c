#include "cmd/report/trees.h"

#include "base/text.h"
#include "render/group_rows.h"

/* Forks nested deeper than this are left out. It bounds the recursion. */
enum { MAX_FORKS = 200 };

struct drawing {
	struct buffer *out;
	const struct row_trees *trees;
	const struct text_style *style;
	uint64_t whole;
	double least;
	double least_unfinished; /* They have no stall time, so their number decides. */
	struct buffer margin;
};

static void add_name(struct buffer *out, const struct trace *trace, const struct call_node *node)
{
	if (node->object) {
		text_printable(out, trace_string(trace, node->object));
		buffer_char(out, node->function || node->inlined ? '@' : '+');
	}
	if (node->function || node->inlined)
		text_printable(out, trace_string(trace, node->function) ?: "?");
	else
		buffer_hex(out, node->address);
	buffer_text(out, node->inlined ? " (inlined)" : "");
}

static bool has_many_unfinished(const struct drawing *drawing, const struct call_node *node)
{
	return node->unfinished && (double)node->unfinished >= drawing->least_unfinished;
}

static void print_node(struct drawing *drawing, const struct call_node *node, const char *branch)
{
	const struct row_trees *trees = drawing->trees;
	AUTO_BUFFER line = { 0 };
	AUTO_BUFFER name = { 0 };
	size_t width = drawing->style->width ?: SIZE_MAX;
	bool is_untimed = trees->by_stall && node->unfinished == node->total[SIDE_NEW].faults;

	buffer_format(&line, "%8s  ",
		      is_untimed ? "?"
				 : show_share(row_trees_weight(trees, node), drawing->whole).text);
	buffer_format(&line, "%s%s", buffer_string(&drawing->margin), branch);
	add_name(&name, trees->trace, node);
	if (trees->by_stall && has_many_unfinished(drawing, node))
		buffer_format(&name, " (%s unfinished)", show_count(node->unfinished).text);

	size_t used = text_width(buffer_string(&line));

	text_shortened(&line, buffer_string(&name), used + 16 < width ? width - used : 16);
	text_shortened(drawing->out, buffer_string(&line), width);
	buffer_char(drawing->out, '\n');
}

/* The first that is shown, of this node and its later siblings. */
static const struct call_node *next_shown(const struct drawing *drawing, uint32_t id)
{
	const struct call_tree *calls = &drawing->trees->calls;
	const struct call_node *node = call_tree_node(calls, id);

	while (node && (double)row_trees_weight(drawing->trees, node) < drawing->least &&
	       !has_many_unfinished(drawing, node))
		node = call_tree_node(calls, node->next_sibling);
	return node;
}

static void print_below(struct drawing *drawing, const struct call_node *parent, unsigned forks)
{
	bool unicode = drawing->style->unicode;
	const struct call_node *node = next_shown(drawing, parent->first_child);

	for (; node && !next_shown(drawing, node->next_sibling);
	     node = next_shown(drawing, node->first_child))
		print_node(drawing, node, "");
	for (; node && forks < MAX_FORKS; node = next_shown(drawing, node->next_sibling)) {
		bool last = !next_shown(drawing, node->next_sibling);
		size_t margin = drawing->margin.size;

		print_node(drawing, node, last ? unicode ? "└─ " : "`- " : unicode ? "├─ " : "|- ");
		buffer_text(&drawing->margin, last ? "   " : unicode ? "│  " : "|  ");
		print_below(drawing, node, forks + 1);
		drawing->margin.size = margin;
	}
}

void row_trees_print(struct buffer *out, const struct row_trees *trees,
		     const struct call_node *root, double min_percent,
		     const struct text_style *style)
{
	struct drawing drawing = { out, trees, style, row_trees_weight(trees, root) };

	/* A share that would be printed as the limit reaches it. */
	drawing.least = (double)drawing.whole * (min_percent - MIN(min_percent / 2, 0.05)) / 100;
	drawing.least_unfinished = (double)root->total[SIDE_NEW].faults * min_percent / 100;
	print_below(&drawing, root, 0);
	buffer_free(&drawing.margin);
}
