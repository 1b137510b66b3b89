/* Aligned columns that fit a width: names are shortened, and the least needed columns dropped. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

#include <stdbool.h>

/* How text for people is drawn. */
struct text_style {
	unsigned width; /* 0 for no limit. */
	bool colour;
	bool unicode;
};

struct stream;
/* The stream's width and colour, and the character set that the environment names. */
struct text_style text_style_of(const struct stream *stream);

enum column_type {
	COLUMN_NUMBER, /* Right-aligned, and never cut. */
	COLUMN_NAME, /* Left-aligned; loses its middle where room is short. */
	COLUMN_NOTE, /* Left-aligned, and never cut. */
};

struct text_column {
	char *title;
	enum column_type type;
	unsigned expendable; /* The highest is dropped first, and 0 never. */
	size_t width; /* Of the widest cell. May be raised to line tables up. 0 once dropped. */
};

/* All zeros is empty. Add every column, then the cells, row by row. */
struct text_table {
	VECTOR(struct text_column) columns;
	VECTOR(char *) cells;
};

#define AUTO_TEXT_TABLE CLEANUP(text_table_free) struct text_table

void text_table_free(struct text_table *table);
void text_table_column(struct text_table *table, const char *title, enum column_type type,
		       unsigned expendable);
/* Any bytes: they are made printable. */
void text_table_cell(struct text_table *table, const char *text);
/* Fits the columns to the width, and appends the titles and every row. */
void text_table_print(struct text_table *table, struct buffer *out, const struct text_style *style);

/* The same in steps, for those who put lines between the rows. */
void text_table_fit(struct text_table *table, unsigned width);
void text_table_print_titles(const struct text_table *table, struct buffer *out,
			     const struct text_style *style);
void text_table_print_row(const struct text_table *table, struct buffer *out, size_t row);

/* How many cells of a terminal printable text takes. */
size_t text_width(const char *text);
/* Appends printable text in at most `width` cells, with ".." for its middle. Gives how many. */
size_t text_shortened(struct buffer *out, const char *text, size_t width);
/* Appends any text as lines broken at spaces, the first after `lead` and the rest aligned to it. */
void text_wrapped(struct buffer *out, const char *lead, const char *text, unsigned width);
/* Appends printable text, in bold where there is colour. */
void text_bold(struct buffer *out, const char *text, const struct text_style *style);
/* Appends a bar of up to `width` cells. A part above zero always shows. */
void text_bar(struct buffer *out, uint64_t part, uint64_t whole, size_t width,
	      const struct text_style *style);
