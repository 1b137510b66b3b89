/* What perf report takes after -g, such as "graph,0.5,caller", in the terms of pgflt's trees. */
#pragma once

#include "cmd/report/trees.h"

struct call_graph_style {
	double min_percent;
	enum tree_direction direction;
	bool has_min_percent;
	bool has_direction;
	bool is_hidden;
};

/* Whether every part of the word is one that perf knows. */
bool call_graph_style_is(const char *word);
/* Changes what the word names, and refuses what pgflt doesn't draw. */
MUST_CHECK struct error *call_graph_style_parse(const char *word, struct call_graph_style *style);
/* Sets `min_percent`. */
MUST_CHECK struct error *call_graph_style_limit(const char *text, struct call_graph_style *style);
