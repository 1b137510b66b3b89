/* A place in code as the calls that it stands for, with the inlined ones among them. */
#pragma once

#include "symbol/names.h"

/* Innermost first, and never empty. All but the last were inlined. Names need NEED_SOURCE_LINES. */
static inline struct source_lines site_frames(struct trace *trace, site_id site)
{
	static const struct source_line unknown;
	struct source_lines source = trace_needs(trace, NEED_SOURCE_LINES)
					     ? names_source(trace->names, site)
					     : (struct source_lines){ 0 };

	return source.count ? source : (struct source_lines){ &unknown, 1 };
}
