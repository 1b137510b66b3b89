/* Draws a call tree. Only a fork in it indents, so a deep stack stays narrow. */
#pragma once

#include "query/call_tree.h"
#include "render/text_table.h"

/* Everything below `root`. Branches with less than `min_percent` of it are left out. */
void call_tree_print(struct buffer *out, const struct call_tree *tree, const struct call_node *root,
		     double min_percent, const struct text_style *style);
