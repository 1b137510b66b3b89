/* Kernel paths as text, JSON and folded stacks: one fault's, and many merged. */
#pragma once

#include "base/buffer.h"
#include "cmd/path/tree.h"

/* These two leave out calls that are `depth` deep or deeper. `path` may be NULL. */
void path_text(struct buffer *out, const struct trace *trace, const struct kernel_path *path,
	       unsigned depth);
/* Members of an object that the caller opens and closes. */
void path_json(struct buffer *out, const struct trace *trace, const struct kernel_path *path,
	       unsigned depth);

void path_tree_text(struct buffer *out, const struct trace *trace, const struct path_tree *tree);
/* An array, with an object for each kind. */
void path_tree_json(struct buffer *out, const struct trace *trace, const struct path_tree *tree);
/* Weighed by each function's own nanoseconds, or by its calls where nothing was timed. */
void path_tree_folded(struct buffer *out, const struct trace *trace, const struct path_tree *tree);
