/* The trace line: TIME (DURATION ms): COMM/TID WORD [CODE] => DATA (MAPPING LEVEL) KIND */
#pragma once

#include "base/stream.h"
#include "query/fields.h"
#include "trace/trace.h"

struct line_style {
	bool colour;
	bool full_paths;
	bool absolute_time;
	bool no_comm;
	bool callers; /* A line with no stack under it names the fault's caller. */
	bool why; /* A slow fault's line ends with its cause. */
};

/* The line with its newline, then a line for each frame of its stack. */
void line_of_fault(struct buffer *out, struct trace *trace, const struct fault *fault,
		   const struct line_style *style);
void lines_of_stack(struct buffer *out, struct trace *trace, stack_id stack,
		    const struct line_style *style);
/* Prints faults, syscalls and losses. */
struct sink *line_sink_create(struct trace *trace, struct stream *stream,
			      const struct line_style *style);

/* The fields of a line that must be asked for. */
#define LINE_FIELDS (FIELD_BIT(KIND) | FIELD_BIT(ACCESS) | FIELD_BIT(VARIABLE) | FIELD_BIT(CAUSE))
