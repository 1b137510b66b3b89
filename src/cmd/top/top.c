#include "cmd/top/top.h"

#include "base/text.h"
#include "render/group_rows.h"

#include <math.h>
#include <stdio.h>

const char *const row_kind_names[ROW_KINDS] = { "pid", "comm", "cgroup" };

static bool is_kept(const struct top *top, enum row_kind kind)
{
	return top->may_switch || kind == top->rates->kind;
}

static void add_counts(struct counts_sink *sink, const struct process_counts *process)
{
	struct top *top = CONTAINER_OF(sink, struct top, counts_sink);

	top->counted += fault_counts_total(&process->counts);
	top->knows_a_cgroup |= *process->cgroup != '\0';
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		if (is_kept(top, kind))
			process_rates_add(&top->rates_by[kind], process);
}

void top_init(struct top *top, uint64_t interval_ns, enum row_kind kind)
{
	*top = (struct top){ .counts_sink = { .add = add_counts,
					      .by_process = kind == ROWS_BY_PID,
					      .interval_ns = interval_ns },
			     .rates = &top->rates_by[kind],
			     .frames_left = UINT64_MAX };
	for (enum row_kind each = 0; each < ROW_KINDS; each++)
		process_rates_init(&top->rates_by[each], each, false);
}

void top_ready_for_screen(struct top *top)
{
	top->may_switch = top->counts_sink.by_process = true;
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
		process_rates_free(&top->rates_by[kind]);
		process_rates_init(&top->rates_by[kind], kind, true);
	}
}

void top_free(struct top *top)
{
	held_output_release(&top->held);
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		process_rates_free(&top->rates_by[kind]);
}

bool top_is_due(struct top *top, uint64_t now_ns)
{
	struct counts_sink *counts_sink = &top->counts_sink;

	if (!counts_sink->due_ns) {
		top->interval_began_ns = top->trace->info.start_ns;
		counts_sink->due_ns = top->interval_began_ns + counts_sink->interval_ns;
		return false;
	}
	if (now_ns < counts_sink->due_ns)
		return false;
	if (__builtin_add_overflow(now_ns - (now_ns - counts_sink->due_ns) %
						    counts_sink->interval_ns,
				   counts_sink->interval_ns, &counts_sink->due_ns))
		counts_sink->due_ns = UINT64_MAX;
	return top->frames_left;
}

void top_roll(struct top *top, uint64_t now_ns)
{
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		process_rates_roll(&top->rates_by[kind],
				   now_ns - MIN(now_ns, top->interval_began_ns));
	top->interval_began_ns = now_ns;
	if (!--top->frames_left)
		top_stop(top);
}

void top_stop(struct top *top)
{
	/* A live run has no other end to fall short of. */
	if (trace_source_has(top->trace, SOURCE_IS_LIVE))
		top->trace->stop_requested = true;
	else
		trace_stop(top->trace);
}

bool top_knows_major(const struct top *top)
{
	const struct trace *trace = top->trace;

	return !trace_lacks(trace, GAP_NO_MAJOR) && !trace->totals.by_type[FAULT_UNKNOWN];
}

static bool is_timed(const struct top *top)
{
	return top->trace->info.flags & TRACE_DURATIONS;
}

/* Faults with no stall at all weren't timed, as happens with -c. */
bool top_knows_stall(const struct top *top, const uint64_t counts[RATES])
{
	return is_timed(top) && (counts[RATE_STALL] || !counts[RATE_FAULTS]);
}

/* A few faults in a long interval mustn't read as none. */
static struct shown show_rate(const struct top *top, enum rate_order rate, const uint64_t *counts)
{
	double value = process_rates_each_second(top->rates, counts[rate]);
	struct shown shown = { "?" };

	if (!top->rates->interval_ns || (rate == RATE_STALL && !top_knows_stall(top, counts)) ||
	    (rate == RATE_MAJOR && !top_knows_major(top)))
		return shown;
	if (rate == RATE_STALL)
		return show_time((uint64_t)MIN(value, 1e18));
	if (!counts[rate] || value >= 1)
		return show_count((uint64_t)(MIN(value, 1e18) + 0.5));
	snprintf(shown.text, sizeof(shown.text), "%.1g", value);
	return shown;
}

static void add_clock(struct buffer *out, const struct top *top)
{
	const struct trace_info *info = &top->trace->info;
	uint64_t elapsed_ns = trace_elapsed_ns(top->trace, top->interval_began_ns);
	time_t seconds = (time_t)((info->wall_clock_ns + elapsed_ns) / NS_PER_S);
	struct tm parts;
	char text[32];

	if (info->wall_clock_ns && localtime_r(&seconds, &parts) &&
	    strftime(text, sizeof(text), "%F %T", &parts))
		buffer_text(out, text);
	else
		buffer_format(out, "at %s", show_time(elapsed_ns).text);
}

void top_title(struct buffer *out, const struct top *top)
{
	const struct trace *trace = top->trace;
	const char *engine = trace_string(trace, trace->info.engine);

	add_clock(out, top);
	if (engine) {
		buffer_text(out, "  from ");
		text_printable(out, trace->engine == ENGINE_PROC ? "/proc" : engine);
	}
	if (trace_lacks(trace, GAP_USER_ONLY))
		buffer_text(out, ", user mode only");
	if (trace_lacks(trace, GAP_SAMPLED))
		buffer_text(out, ", estimated from samples");
	if (gaps_of_output(&trace->gaps) & GAPS_OF_CHOICE)
		buffer_text(out, ", chosen faults only");
	buffer_text(out, "  ");
	text_printable(out, trace_string(trace, trace->info.command) ?: "");
}

void top_sum(struct buffer *out, const struct top *top)
{
	const uint64_t *counts = top->rates->last;

	buffer_format(out, "%s faults/s, %s major/s", show_rate(top, RATE_FAULTS, counts).text,
		      show_rate(top, RATE_MAJOR, counts).text);
	if (top_knows_stall(top, counts))
		buffer_format(out, ", stalled %s/s", show_rate(top, RATE_STALL, counts).text);
	if (top->trace->totals.lost)
		buffer_format(out, ", %s LOST so far", show_count(top->trace->totals.lost).text);
}

/* Each row has its own scale. Only a rate of zero is blank. */
static void add_sparkline(struct text_table *table, const float *history, size_t length,
			  bool unicode)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char marks[] = " _.-~=+*#";
	AUTO_BUFFER line = { 0 };
	float peak = 0;

	history += RATE_HISTORY - length;
	for (size_t i = 0; i < length; i++)
		peak = MAX(peak, history[i]);
	for (size_t i = 0; i < length; i++) {
		size_t level = history[i] > 0 ? (size_t)MAX(roundf(history[i] / peak * 8), 1) : 0;

		if (unicode)
			buffer_text(&line, blocks[level]);
		else
			buffer_char(&line, marks[level]);
	}
	text_table_cell(table, buffer_string(&line));
}

static void add_cause(struct text_table *table, const struct process_row *row)
{
	/* A source may hand over a cause just after the stall that it explains. */
	uint64_t stall_ns = MAX(row->last[RATE_STALL], row->cause_ns);
	AUTO_FREE char *text = row->cause ? string_format("%s %s", cause_names[row->cause],
							  show_share(row->cause_ns, stall_ns).text)
					  : NULL;

	text_table_cell(table, text ?: "");
}

void top_table(struct buffer *out, const struct top *top, const struct process_row *const *rows,
	       size_t count, const struct text_style *style, bool history)
{
	/* Wide enough for the usual figures, so that columns stay put from frame to frame. */
	static const char *const titles[RATES] = { " faults/s", "major/s", "stall/s" };
	static const char *const histories[RATES] = { "fault history", "major history",
						      "stall history" };
	const enum rate_order drawn = top->order < RATES ? top->order : RATE_FAULTS;
	static const char cause_title[] = "main cause     ";
	const bool why = top->why && top->trace->info.flags & TRACE_CAUSES;
	const size_t width = style->width - MIN(style->width, why ? sizeof(cause_title) : 0);
	const size_t length = width >= 120 ? RATE_HISTORY : width >= 80 ? 16 : 8;
	AUTO_FREE char *history_title =
		string_format("%-*s", (int)length,
			      length < strlen(histories[drawn]) ? "history" : histories[drawn]);
	AUTO_TEXT_TABLE table = { 0 };
	const enum row_kind kind = top->rates->kind;
	bool has_cgroups = false;

	for (size_t i = 0; i < count && kind == ROWS_BY_PID; i++)
		has_cgroups |= rows[i]->cgroup != NULL;
	if (kind == ROWS_BY_PID)
		text_table_column(&table, "    pid", COLUMN_NUMBER, 0);
	text_table_column(&table, kind == ROWS_BY_CGROUP ? "cgroup         " : "command        ",
			  COLUMN_NAME, 0);
	for (size_t rate = 0; rate < RATES; rate++)
		text_table_column(&table, titles[rate], COLUMN_NUMBER, rate == drawn ? 0 : 1);
	if (why)
		text_table_column(&table, cause_title, COLUMN_NOTE, 2);
	text_table_column(&table, "all faults", COLUMN_NUMBER, 4);
	if (history)
		text_table_column(&table, history_title, COLUMN_NOTE, 3);
	if (has_cgroups)
		text_table_column(&table, "cgroup", COLUMN_NAME, 5);
	for (size_t i = 0; i < count; i++) {
		const struct process_row *row = rows[i];
		AUTO_FREE char *pid = string_format("%d", row->key.pid);

		if (kind == ROWS_BY_PID)
			text_table_cell(&table, row->key.pid == NO_PID ? "?" : pid);
		text_table_cell(&table,
				*process_row_name(row, kind) ? process_row_name(row, kind) : "?");
		for (enum rate_order rate = 0; rate < RATES; rate++)
			text_table_cell(&table, show_rate(top, rate, row->last).text);
		if (why)
			add_cause(&table, row);
		text_table_cell(&table, show_count(row->all_faults).text);
		if (history)
			add_sparkline(&table, row->history[drawn], length, style->unicode);
		if (has_cgroups)
			text_table_cell(&table, row->cgroup ?: "?");
	}
	text_table_print(&table, out, style);
}

/* Only a lock has a holder to be unknown. */
static const char *absent_value(const struct group_by *by, const struct group_row *row)
{
	return by->fields[0] == &fields[FIELD_CAUSE] && !cause_is_lock((enum cause)row->values[0])
		       ? ""
		       : "?";
}

static void add_groups(struct buffer *out, struct grouping *grouping, enum figure order,
		       const struct text_style *style, size_t most)
{
	static const enum figure figures[] = { FIGURE_FAULTS, FIGURE_MAJOR, FIGURE_STALL,
					       FIGURE_P99, FIGURE_MAX };
	static const char *const titles[] = { "   faults", "  major", "  stall", "    p99",
					      "    max" };
	const struct group_by *by = grouping_by(grouping);
	const bool by_caller = group_by_has(by, FIELD_CALLER);
	const struct trace *trace = grouping_trace(grouping);
	struct group_rows rows = grouping_rank(grouping, order, most);
	AUTO_TEXT_TABLE table = { 0 };

	for (unsigned i = 0; i < COUNT_OF(figures); i++)
		text_table_column(&table, titles[i], COLUMN_NUMBER, figures[i] == order ? 0 : i);
	if (by_caller)
		table_caller_columns(&table);
	for (size_t i = 0; !by_caller && i < by->count; i++)
		text_table_column(&table, by->fields[i]->name, COLUMN_NAME, 0);
	for (const struct group_row *row = rows.items; row && row < rows.items + rows.count;
	     row++) {
		for (size_t i = 0; i < COUNT_OF(figures); i++)
			text_table_cell(&table, show_row_figure(row->figures, figures[i]).text);
		if (by_caller)
			table_caller_cells(&table, trace, row,
					   trace_string(trace, (string_id)row->values[3]) ?: "");
		for (size_t i = 0; !by_caller && i < by->count; i++)
			text_table_cell(&table,
					group_row_knows(row, i)
						? field_text(trace, by->fields[i], row->values[i])
						: absent_value(by, row));
	}
	text_table_print(&table, out, style);
}

void top_focus_tables(struct buffer *out, struct process_focus *focus, enum rate_order order,
		      const struct text_style *style, unsigned lines)
{
	enum { FIXED_LINES = 3, LEAST_ROOM_FOR_CAUSES = 6 };
	enum figure figure = order == RATE_MAJOR   ? FIGURE_MAJOR
			     : order == RATE_STALL ? FIGURE_STALL
						   : FIGURE_FAULTS;
	size_t room = MAX(lines, FIXED_LINES + 2) - FIXED_LINES;
	size_t causes = room < LEAST_ROOM_FOR_CAUSES
				? 0
				: grouping_rank(focus->causes, figure, room / 4).count;

	/* Their table has a blank line and its titles too. */
	room -= causes ? causes + 2 : 0;

	size_t regions = grouping_rank(focus->regions, figure, room / 2).count;

	add_groups(out, focus->has_callers ? focus->callers : focus->functions, figure, style,
		   room - regions);
	buffer_char(out, '\n');
	add_groups(out, focus->regions, figure, style, room / 2);
	if (!causes)
		return;
	buffer_char(out, '\n');
	add_groups(out, focus->causes, figure, style, causes);
}
