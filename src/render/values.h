/* Fields' values, faults and totals as JSON and as CSV. */
#pragma once

#include "query/fields.h"

/* "name": with a comma before it unless it opens an object. */
void json_key(struct buffer *out, const char *name);
/* A member whose value is null if UNMEASURED. */
void json_number(struct buffer *out, const char *name, uint64_t value);
/* A member whose value is null if NULL. */
void json_text(struct buffer *out, const char *name, const char *text);

/* A value that the field's `get` gave; `known` is what it returned. */
void json_value(struct buffer *out, struct trace *trace, const struct field *field, bool known,
		uint64_t value);
void csv_value(struct buffer *out, struct trace *trace, const struct field *field, bool known,
	       uint64_t value);
/* An empty cell if UNMEASURED. */
void csv_number(struct buffer *out, uint64_t value);

/* Members of an object that the caller opens and closes. */
void json_fault_members(struct buffer *out, struct trace *trace, const struct fault *fault);
void json_totals_members(struct buffer *out, const struct totals *totals);

/* Every field, without a newline. */
void csv_fault_header(struct buffer *out);
void csv_fault_cells(struct buffer *out, struct trace *trace, const struct fault *fault);
