/* Code and memory as a trace line spells them: object@symbol+offset, or less if unknown. */
#pragma once

#include "trace/trace.h"

/* Both append printable text. */
void label_code(struct buffer *out, struct trace *trace, site_id site, uint64_t ip,
		bool full_paths);
void label_data(struct buffer *out, struct trace *trace, const struct fault *fault,
		bool full_paths);
/* `lead` and then "fill at app.c:12"; or nothing if that would add nothing to label_code. */
void label_caller(struct buffer *out, struct trace *trace, const struct fault *fault,
		  const char *lead);
/* "comm/tid", with "?" for what is unknown. */
void label_task(struct buffer *out, const struct trace *trace, task_id task, bool with_comm);

/* Innermost first. */
void label_stack(struct buffer *out, struct trace *trace, stack_id stack, const char *separator);
