/* Writes JSON. Commas are put in as needed. An item of an array has NULL for its name. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"

#include <stdbool.h>

/* A document, or one line of JSON lines. */
void json_begin(struct buffer *out);
void json_end(struct buffer *out);
void json_object(struct buffer *out, const char *name);
void json_end_object(struct buffer *out);
void json_array(struct buffer *out, const char *name);
void json_end_array(struct buffer *out);
/* Opens an array's object on a line of its own. The buffer may have been drained before it. */
void json_row(struct buffer *out, bool is_first);
/* Puts the next member or item on a new line. */
void json_break_line(struct buffer *out);

/* For a value that the caller appends itself. */
void json_key(struct buffer *out, const char *name);
/* These two write null for UNMEASURED and for NULL. */
void json_number(struct buffer *out, const char *name, uint64_t value);
void json_text(struct buffer *out, const char *name, const char *text);
void json_bool(struct buffer *out, const char *name, bool value);

/* A pid, tid or CPU, or null if it is negative. */
static inline void json_id(struct buffer *out, const char *name, int32_t id)
{
	json_number(out, name, id < 0 ? UNMEASURED : (uint64_t)id);
}
