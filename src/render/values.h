/* Fields' values, faults and totals as JSON and as CSV. */
#pragma once

#include "query/fields.h"
#include "render/json.h"

/* A value that the field's `get` gave; `known` is what it returned. */
void json_field(struct buffer *out, struct trace *trace, const struct field *field, bool known,
		uint64_t value);
void csv_value(struct buffer *out, struct trace *trace, const struct field *field, bool known,
	       uint64_t value);
/* An empty cell if UNMEASURED. */
void csv_number(struct buffer *out, uint64_t value);

/* Members of an object that the caller opens and closes. */
void json_fault_members(struct buffer *out, struct trace *trace, const struct fault *fault);
void json_totals_members(struct buffer *out, const struct trace *trace);
/* An object of those totals. */
void json_totals(struct buffer *out, const char *name, const struct trace *trace);

/* The member "gaps": the ids of these bits of enum gap. */
void json_gaps(struct buffer *out, uint32_t gaps);
