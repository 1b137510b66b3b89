#include "cmd/report/hidden.h"

#include "findings/hidden_calls.h"
#include "render/coverage.h"
#include "render/json.h"

void hidden_rows_notice(struct hidden_rows *hidden, struct trace *trace,
			const struct notice *notice)
{
	const struct hidden_call *call = &notice->hidden;

	if (notice->type != NOTICE_HIDDEN || !call->name)
		return;

	struct caller caller = hidden_call_caller(trace, call);
	uint64_t key = (uint64_t)call->name << 32 | caller.function;

	if (!map_get(&hidden->by_names, key)) {
		VECTOR_PUSH(&hidden->rows,
			    (struct hidden_row){ call->name, caller.function, caller.place });
		map_set(&hidden->by_names, key, hidden->rows.count);
	}

	struct hidden_row *row = &hidden->rows.items[map_get(&hidden->by_names, key) - 1];

	row->place = row->place == caller.place ? row->place : 0;
	row->faults += hidden_call_faults(call);
	row->major += call->major;
	row->calls++;
	row->call_ns += call->duration_ns;
	row->longest_call_ns = MAX(row->longest_call_ns, call->duration_ns);
}

void hidden_rows_free(struct hidden_rows *hidden)
{
	VECTOR_FREE(&hidden->rows);
	map_free(&hidden->by_names);
}

static int compare_rows(const void *left, const void *right)
{
	const struct hidden_row *a = left, *b = right;

	return COMPARE(b->faults, a->faults) ?: COMPARE(b->call_ns, a->call_ns);
}

void hidden_rows_json(struct buffer *out, struct hidden_rows *hidden, const struct trace *trace)
{
	if (!trace->info.seeks_hidden) {
		json_text(out, "hidden", NULL);
		return;
	}
	VECTOR_SORT(&hidden->rows, compare_rows);
	json_array(out, "hidden");
	VECTOR_EACH(row, &hidden->rows) {
		json_row(out, row == hidden->rows.items);
		json_text(out, "call", trace_string(trace, row->call));
		json_text(out, "caller", trace_string(trace, row->caller));
		json_text(out, "caller_source", trace_string(trace, row->place));
		json_number(out, "faults", row->faults);
		json_number(out, "major", row->major);
		json_number(out, "calls", row->calls);
		json_number(out, "call_ns", row->call_ns);
		json_number(out, "longest_call_ns", row->longest_call_ns);
		json_end_object(out);
	}
	json_end_array(out);
	json_bool(out, "hidden_is_partial", trace_hidden_is_partial(trace));
}

void hidden_rows_print(struct buffer *out, struct hidden_rows *hidden, const struct trace *trace,
		       size_t top, const struct text_style *style)
{
	const size_t all = hidden->rows.count, shown = MIN(top ?: all, all);
	AUTO_TEXT_TABLE table = { 0 };

	if (!all || !coverage_hidden_is_notable(trace))
		return;

	AUTO_FREE char *title = shown < all ? string_format("With no event (%zu of %s)", shown,
							    show_count(all).text)
					    : string_copy("With no event");

	VECTOR_SORT(&hidden->rows, compare_rows);
	text_table_column(&table, "time", COLUMN_NUMBER, 0);
	text_table_column(&table, "calls", COLUMN_NUMBER, 1);
	text_table_column(&table, "faults", COLUMN_NUMBER, 0);
	text_table_column(&table, title, COLUMN_NAME, 0);
	text_table_column(&table, "major", COLUMN_NUMBER, 3);
	text_table_column(&table, "longest", COLUMN_NUMBER, 2);
	for (const struct hidden_row *row = hidden->rows.items; row < hidden->rows.items + shown;
	     row++) {
		AUTO_FREE char *name = string_format(
			"%s%s%s%s%s", trace_string(trace, row->call), row->caller ? " from " : "",
			trace_string(trace, row->caller) ?: "", row->place ? " at " : "",
			trace_string(trace, row->place) ?: "");

		text_table_cell(&table, show_time(row->call_ns).text);
		text_table_cell(&table, show_count(row->calls).text);
		text_table_cell(&table, show_count(row->faults).text);
		text_table_cell(&table, name);
		text_table_cell(&table, show_count(row->major).text);
		text_table_cell(&table, show_time(row->longest_call_ns).text);
	}
	buffer_char(out, '\n');
	text_table_print(&table, out, style);
}
