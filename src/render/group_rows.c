#include "render/group_rows.h"

#include "base/text.h"
#include "render/labels.h"
#include "render/values.h"

#include <inttypes.h>
#include <stdio.h>

void json_row_fields(struct buffer *out, const struct grouping *grouping,
		     const struct group_row *row)
{
	const struct group_by *by = grouping_by(grouping);

	for (size_t i = 0; i < by->count; i++)
		json_field(out, grouping_trace(grouping), by->fields[i], group_row_knows(row, i),
			   row->values[i]);
}

void json_row_figures(struct buffer *out, const uint64_t figures[FIGURES])
{
	for (size_t i = 0; i < FIGURES; i++)
		json_number(out, figure_names[i], figures[i]);
}

void csv_field_names(struct buffer *out, const struct group_by *by)
{
	for (size_t i = 0; i < by->count; i++)
		buffer_format(out, "%s,", by->fields[i]->name);
}

void csv_row_header(struct buffer *out, const struct grouping *grouping)
{
	csv_field_names(out, grouping_by(grouping));
	for (size_t i = 0; i < FIGURE_BYTES; i++)
		buffer_format(out, "%s%s", i ? "," : "", figure_names[i]);
}

void csv_row_fields(struct buffer *out, const struct grouping *grouping,
		    const struct group_row *row)
{
	const struct group_by *by = grouping_by(grouping);

	for (size_t i = 0; i < by->count; i++) {
		csv_value(out, grouping_trace(grouping), by->fields[i], group_row_knows(row, i),
			  row->values[i]);
		buffer_char(out, ',');
	}
}

void csv_row(struct buffer *out, const struct grouping *grouping, const struct group_row *row)
{
	csv_row_fields(out, grouping, row);
	for (size_t i = 0; i < FIGURE_BYTES; i++) {
		buffer_text(out, i ? "," : "");
		csv_number(out, row->figures[i]);
	}
}

void csv_end_header(struct buffer *out)
{
	buffer_format(out, ",%s\n", figure_names[FIGURE_BYTES]);
}

void csv_end_row(struct buffer *out, const struct group_row *row)
{
	buffer_char(out, ',');
	csv_number(out, row->figures[FIGURE_BYTES]);
	buffer_char(out, '\n');
}

/* Most faults have none of these, which is not the same as an unknown one. */
static bool is_optional(const struct trace *trace, const struct field *field)
{
	return trace->info.flags & TRACE_CAUSES &&
	       (field == &fields[FIELD_CAUSE] || field == &fields[FIELD_HOLDER] ||
		field == &fields[FIELD_HOLDER_CALL]);
}

/* A value for people, with "?" for what is unknown. It is printable. */
static void text_value(struct buffer *out, struct trace *trace, const struct field *field,
		       bool known, uint64_t value)
{
	if (!known)
		buffer_char(out, is_optional(trace, field) ? '-' : '?');
	else if (field->type == VALUE_TEXT || field->type == VALUE_WORD)
		text_printable(out, field_text(trace, field, value));
	else if (field->type == VALUE_STACK)
		label_stack(out, trace, (stack_id)value, " < ");
	else if (field->type == VALUE_TIME && value % NS_PER_MS == 0)
		buffer_format(out, "%" PRIu64 " ms", value / NS_PER_MS);
	else if (field->type == VALUE_TIME) /* In full, so that distinct rows look distinct. */
		buffer_format(out, "%" PRIu64 ".%06" PRIu64 " ms", value / NS_PER_MS,
			      value % NS_PER_MS);
	else if (field == &fields[FIELD_PAGE_SIZE])
		buffer_text(out, show_size(value).text);
	else if (field == &fields[FIELD_ALLOCATION_SIZE] || field == &fields[FIELD_PRIVATE_BYTES])
		buffer_text(out, show_count(value).text);
	else if (field->type == VALUE_SIZE || field == &fields[FIELD_FUNCTION_OFFSET])
		buffer_hex(out, value);
	else
		csv_value(out, trace, field, true, value);
}

static struct shown without_unit(const char *name)
{
	struct shown shown;

	snprintf(shown.text, sizeof(shown.text), "%.*s",
		 (int)strlen(name) - (text_ends(name, "_ns") ? 3 : 0), name);
	return shown;
}

void table_field_columns(struct text_table *table, const struct group_by *by)
{
	for (size_t i = 0; i < by->count; i++) {
		enum field_type type = by->fields[i]->type;

		text_table_column(table, without_unit(by->fields[i]->name).text,
				  type == VALUE_TEXT || type == VALUE_STACK  ? COLUMN_NAME
				  : type == VALUE_WORD || type == VALUE_BOOL ? COLUMN_NOTE
									     : COLUMN_NUMBER,
				  0);
	}
}

void table_field_cells(struct text_table *table, const struct grouping *grouping,
		       const struct group_row *row)
{
	const struct group_by *by = grouping_by(grouping);

	for (size_t i = 0; i < by->count; i++) {
		AUTO_BUFFER text = { 0 };

		text_value(&text, grouping_trace(grouping), by->fields[i], group_row_knows(row, i),
			   row->values[i]);
		text_table_cell(table, buffer_string(&text));
	}
}

void table_caller_columns(struct text_table *table)
{
	text_table_column(table, "caller", COLUMN_NAME, 0);
	text_table_column(table, "line", COLUMN_NAME, 0);
	text_table_column(table, "function", COLUMN_NAME, 0);
}

void table_caller_cells(struct text_table *table, const struct trace *trace,
			const struct group_row *row, const char *line)
{
	const char *caller = trace_string(trace, (string_id)row->values[0]);
	const char *function = trace_string(trace, (string_id)row->values[1]);
	const char *object = trace_string(trace, (string_id)row->values[2]);
	/* The object helps only where the function alone says little. */
	AUTO_FREE char *code = caller && function
				       ? string_copy(function)
				       : string_format("%s%s%s", object ?: "?", function ? "@" : "",
						       function ?: "");

	text_table_cell(table, caller ?: "?");
	text_table_cell(table, line);
	text_table_cell(table, code);
}

struct shown show_figure_name(enum figure figure)
{
	return without_unit(figure_names[figure]);
}

struct shown show_figure(enum figure figure, uint64_t value)
{
	return figure_is_time(figure)	? show_time(value)
	       : figure_is_size(figure) ? show_size(value)
					: show_count(value);
}

struct shown show_row_figure(const uint64_t figures[FIGURES], enum figure figure)
{
	struct shown shown;

	if (figure != FIGURE_BYTES || figures[figure] != UNMEASURED ||
	    figures[FIGURE_MOST_BYTES] == UNMEASURED)
		return show_figure(figure, figures[figure]);
	snprintf(shown.text, sizeof(shown.text), "<=%.24s",
		 show_size(figures[FIGURE_MOST_BYTES]).text);
	return shown;
}

struct shown show_share(uint64_t part, uint64_t whole)
{
	struct shown shown = { "?" };

	if (part == UNMEASURED || whole == UNMEASURED || !whole)
		return shown;

	double percent = 100.0 * (double)part / (double)whole;

	if (part && percent < 0.1)
		return (struct shown){ "<0.1%" };
	snprintf(shown.text, sizeof(shown.text), "%.*f%%", percent >= 100 ? 0 : 1, percent);
	return shown;
}
