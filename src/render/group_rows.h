/* A grouping's rows as JSON, CSV and cells of a text table. */
#pragma once

#include "query/grouping.h"
#include "render/text_table.h"

/* Members of an object that the caller opens and closes. */
void json_row_fields(struct buffer *out, const struct grouping *grouping,
		     const struct group_row *row);
void json_row_figures(struct buffer *out, const uint64_t figures[FIGURES]);

/* Each cell with a comma after it. */
void csv_field_names(struct buffer *out, const struct group_by *by);
void csv_row_fields(struct buffer *out, const struct grouping *grouping,
		    const struct group_row *row);
/* The fields, then the figures. The caller may add columns, and `bytes` ends the line. */
void csv_row_header(struct buffer *out, const struct grouping *grouping);
void csv_row(struct buffer *out, const struct grouping *grouping, const struct group_row *row);
void csv_end_header(struct buffer *out);
void csv_end_row(struct buffer *out, const struct group_row *row);

/* One column for each field, and a row's cells for them. */
void table_field_columns(struct text_table *table, const struct group_by *by);
void table_field_cells(struct text_table *table, const struct grouping *grouping,
		       const struct group_row *row);

/* The same for rows whose first fields are caller, function and object, with the caller's line. */
void table_caller_columns(struct text_table *table);
void table_caller_cells(struct text_table *table, const struct trace *trace,
			const struct group_row *row, const char *line);

/* "stall" for FIGURE_STALL. */
struct shown show_figure_name(enum figure figure);
struct shown show_figure(enum figure figure, uint64_t value);
/* The same, but `bytes` that aren't known show their bound, as "<=4.00 MiB". */
struct shown show_row_figure(const uint64_t figures[FIGURES], enum figure figure);
/* "12.5%", "<0.1%", or "?" if either is UNMEASURED or the whole is 0. */
struct shown show_share(uint64_t part, uint64_t whole);
