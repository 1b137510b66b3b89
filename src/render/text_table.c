#include "render/text_table.h"

#include "base/text.h"

enum {
	GAP = 2,
	COMFORTABLE_NAME = 24, /* Columns are dropped before a name gets shorter than this. */
	SHORTEST_NAME = 6,
};

void text_table_free(struct text_table *table)
{
	VECTOR_EACH(column, &table->columns)
		free(column->title);
	VECTOR_EACH(cell, &table->cells)
		free(*cell);
	VECTOR_FREE(&table->columns);
	VECTOR_FREE(&table->cells);
}

void text_table_column(struct text_table *table, const char *title, enum column_type type,
		       unsigned expendable)
{
	VECTOR_PUSH(&table->columns, (struct text_column){ string_copy(title), type, expendable,
							   MAX(text_width(title), 1) });
}

void text_table_cell(struct text_table *table, const char *text)
{
	struct text_column *column =
		&table->columns.items[table->cells.count % table->columns.count];
	AUTO_BUFFER printable = { 0 };

	text_printable(&printable, text);
	VECTOR_PUSH(&table->cells, string_copy(buffer_string(&printable)));

	size_t width = text_width(printable.bytes);

	column->width = MAX(column->width, width);
}

static size_t capped(const struct text_column *column, size_t longest_name)
{
	return column->type == COLUMN_NAME ? MIN(column->width, longest_name) : column->width;
}

static size_t width_with(const struct text_table *table, size_t longest_name)
{
	size_t width = 0;

	VECTOR_EACH(column, &table->columns)
		if (column->width)
			width += capped(column, longest_name) + (width ? GAP : 0);
	return width;
}

static bool drop_column(struct text_table *table)
{
	struct text_column *least = NULL;

	VECTOR_EACH(column, &table->columns)
		if (column->width && column->expendable > (least ? least->expendable : 0))
			least = column;
	if (least)
		least->width = 0;
	return least;
}

void text_table_fit(struct text_table *table, unsigned width)
{
	size_t longest_name = width;

	if (!width)
		return;
	while (width_with(table, COMFORTABLE_NAME) > width && drop_column(table))
		continue;
	while (longest_name > SHORTEST_NAME && width_with(table, longest_name) > width)
		longest_name--;
	VECTOR_EACH(column, &table->columns)
		column->width = capped(column, longest_name);
}

static void print_cell(struct buffer *out, const struct text_column *column, const char *text)
{
	if (!column->width)
		return;
	if (column->type == COLUMN_NUMBER) {
		buffer_repeat(out, ' ', column->width - text_width(text));
		buffer_text(out, text);
	} else {
		buffer_repeat(out, ' ', column->width - text_shortened(out, text, column->width));
	}
	buffer_repeat(out, ' ', GAP);
}

static void trim(struct buffer *out)
{
	while (out->size && out->bytes[out->size - 1] == ' ')
		out->size--;
}

void text_table_print_titles(const struct text_table *table, struct buffer *out,
			     const struct text_style *style)
{
	AUTO_BUFFER titles = { 0 };

	VECTOR_EACH(column, &table->columns)
		print_cell(&titles, column, column->title);
	trim(&titles);
	text_bold(out, buffer_string(&titles), style);
	buffer_char(out, '\n');
}

void text_table_print_row(const struct text_table *table, struct buffer *out, size_t row)
{
	char *const *cells = &table->cells.items[row * table->columns.count];
	size_t count = table->columns.count, spare = 0;

	/* The last name may run on into the empty cells after it. */
	for (; count > 1 && !*cells[count - 1]; count--)
		if (table->columns.items[count - 1].width)
			spare += GAP + table->columns.items[count - 1].width;
	for (size_t i = 0; i < count; i++) {
		struct text_column column = table->columns.items[i];

		if (i + 1 == count && column.type == COLUMN_NAME && column.width)
			column.width += spare;
		print_cell(out, &column, cells[i]);
	}
	trim(out);
	buffer_char(out, '\n');
}

void text_table_print(struct text_table *table, struct buffer *out, const struct text_style *style)
{
	text_table_fit(table, style->width);
	text_table_print_titles(table, out, style);
	for (size_t row = 0; row * table->columns.count < table->cells.count; row++)
		text_table_print_row(table, out, row);
}
