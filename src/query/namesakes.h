/*
 * A line's folders tell its file only from the others of its object. Two objects may each have a
 * util.c:12, and these keep their rows apart.
 */
#pragma once

#include "query/grouping.h"

/* All zeros at first. */
struct namesakes {
	struct strings paths;
	VECTOR(uint64_t) values; /* Of the rows last labelled. */
};

/* What a known value is grouped by. A line has its file's number in the upper half. */
uint64_t namesakes_key(struct namesakes *namesakes, struct trace *trace, const struct field *field,
		       const struct fault *fault, uint64_t value);
/* Turns the rows' keys back into values, with more folders where two would read the same. */
void namesakes_label(struct namesakes *namesakes, struct trace *trace, const struct group_by *by,
		     const struct table *keys, struct group_rows rows);
void namesakes_free(struct namesakes *namesakes);
