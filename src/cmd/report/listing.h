/* For --show-source: the text round the line that a row names. */
#pragma once

#include "query/grouping.h"
#include "render/text_table.h"

struct listing;

/* The place among `by` of its first field that is a file and a line, or its count. */
size_t listing_field(const struct group_by *by);

/* `rows` must have such a field, and outlast it. */
struct listing *listing_create(struct grouping *rows);
void listing_destroy(struct listing *listing);
void listing_add(struct listing *listing, const struct fault *faults, size_t count);
/* Appends the text, or why there is none; or nothing if the row has no line, or a repeated one. */
void listing_print(struct listing *listing, const struct group_row *row, struct buffer *out,
		   const struct text_style *style);
