/* The output of `path`. */
#pragma once

#include "render/lines.h"

enum path_format { PATH_TEXT, PATH_JSON, PATH_FOLDED };

struct path_style {
	struct line_style line;
	enum path_format format;
	unsigned depth; /* How many levels to show. */
	bool summary;
};

struct sink *path_sink_create(struct trace *trace, struct stream *stream,
			      const struct path_style *style);
