#include "cmd/report/call_graph_style.h"

#include "base/text.h"

static const char drawn[] = "graph,fractal,none,caller,callee,function,percent,period,count";
static const char undrawn[] = "flat,folded,address,srcline,branch";

static bool is_number(const char *part)
{
	return strpbrk(part, "0123456789") && !part[strspn(part, "0123456789.")];
}

bool call_graph_style_is(const char *word)
{
	AUTO_FREE char *copy = string_copy(word);

	for (char *rest = copy; rest;) {
		const char *part = strsep(&rest, ",");

		if (!is_number(part) && !text_matches_any(drawn, part) &&
		    !text_matches_any(undrawn, part))
			return false;
	}
	return true;
}

struct error *call_graph_style_limit(const char *text, struct call_graph_style *style)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && !text_equal(end, "%")) || !(percent >= 0 && percent <= 100))
		return error_new("'%s' is not a percentage from 0 to 100", text);
	style->min_percent = percent;
	style->has_min_percent = true;
	return NULL;
}

struct error *call_graph_style_parse(const char *word, struct call_graph_style *style)
{
	AUTO_FREE char *copy = string_copy(word);
	size_t numbers = 0;

	style->is_hidden = false;
	for (char *rest = copy; rest;) {
		const char *part = strsep(&rest, ",");

		if (text_matches_any(undrawn, part))
			return error_remedy(
				error_new("pgflt has no '%s' call graph", part),
				"--tree draws trees of functions, and --by source,function -g "
				"parts "
				"them by line\n"
				"for whole stacks, one on each line: pgflt export --format folded");
		if (is_number(part) && numbers++)
			return error_remedy(error_new("a tree has no limit on its number of lines"),
					    "leave out '%s', and prune --tree with --percent-limit",
					    part);
		if (is_number(part))
			TRY(call_graph_style_limit(part, style));
		style->is_hidden |= text_equal(part, "none");
		/* perf names an order by the frame that comes first, and --tree by what follows. */
		if (text_starts(part, "calle")) {
			style->direction = text_equal(part, "caller") ? TREE_CALLEES : TREE_CALLERS;
			style->has_direction = true;
		}
	}
	return NULL;
}
