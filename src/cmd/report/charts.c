#include "cmd/report/overview.h"

#include "render/group_rows.h"

#include <inttypes.h>

enum { MOST_LATENCY_ROWS = 6, USUAL_WIDTH = 80, WIDEST_CHART = 100, TIMELINE_HEIGHT = 3 };

static size_t chart_width(const struct text_style *style)
{
	return MIN(style->width ?: USUAL_WIDTH, WIDEST_CHART);
}

static void add_limit(struct buffer *out, uint64_t ns)
{
	uint64_t unit = ns >= NS_PER_S ? NS_PER_S : ns >= NS_PER_MS ? NS_PER_MS : NS_PER_US;

	buffer_format(out, "%" PRIu64 " %s", ns / unit,
		      unit == NS_PER_S	  ? "s"
		      : unit == NS_PER_MS ? "ms"
					  : "us");
}

static void add_range_cell(struct text_table *table, size_t first, size_t last)
{
	AUTO_BUFFER range = { 0 };

	buffer_text(&range, !first ? "under " : "");
	if (first)
		add_limit(&range, latency_limits_ns[first - 1]);
	buffer_text(&range, last == LATENCY_BUCKETS - 1 ? " or more" : first ? " to " : "");
	if (last < LATENCY_BUCKETS - 1)
		add_limit(&range, latency_limits_ns[last]);
	text_table_cell(table, buffer_string(&range));
}

void chart_latencies(struct buffer *out, const struct overview *overview,
		     const struct text_style *style)
{
	enum { BESIDE_BAR = 52, LEAST_BAR = 6 };
	const struct cost *buckets = overview->latencies;
	struct cost all = { 0 };
	size_t lowest = LATENCY_BUCKETS, highest = 0;
	AUTO_TEXT_TABLE table = { 0 };

	for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
		all.faults += buckets[i].faults;
		all.stall_ns += buckets[i].stall_ns;
		lowest = buckets[i].faults ? MIN(lowest, i) : lowest;
		highest = buckets[i].faults ? i : highest;
	}
	if (!all.faults)
		return;
	text_table_column(&table, "stall", COLUMN_NUMBER, 1);
	text_table_column(&table, "share", COLUMN_NUMBER, 2);
	text_table_column(&table, "faults", COLUMN_NUMBER, 0);
	text_table_column(&table, "Latency", COLUMN_NOTE, 0);
	text_table_column(&table, "", COLUMN_NOTE, 3);

	/* A wide spread goes by powers of ten, which end at the even buckets. */
	bool by_tens = highest - lowest >= MOST_LATENCY_ROWS;
	size_t bar = MAX(chart_width(style), BESIDE_BAR + LEAST_BAR) - BESIDE_BAR;

	for (size_t first = lowest - (by_tens && lowest && lowest % 2 == 0); first <= highest;) {
		size_t last = MIN(first + (by_tens && first), LATENCY_BUCKETS - 1);
		struct cost sum = buckets[first];
		AUTO_BUFFER drawn = { 0 };

		sum.faults += last > first ? buckets[last].faults : 0;
		sum.stall_ns += last > first ? buckets[last].stall_ns : 0;
		text_table_cell(&table, sum.faults ? show_time(sum.stall_ns).text : "");
		text_table_cell(&table,
				sum.faults ? show_share(sum.stall_ns, all.stall_ns).text : "");
		text_table_cell(&table, show_count(sum.faults).text);
		add_range_cell(&table, first, last);
		text_bar(&drawn, sum.faults, all.faults, bar, style);
		text_table_cell(&table, buffer_string(&drawn));
		first = last + 1;
	}
	buffer_char(out, '\n');
	text_table_print(&table, out, style);
}

void chart_row(struct buffer *out, const uint64_t *values, size_t columns, uint64_t peak,
	       size_t row, size_t height, bool unicode)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { " ", ".", ".", ":", ":", ":", "#", "#", "#" };

	for (size_t i = 0; i < columns; i++) {
		size_t eighths = (size_t)((double)values[i] / (double)peak * (double)height * 8);

		eighths = MAX(eighths, values[i] > 0);
		eighths = eighths > row * 8 ? MIN(eighths - row * 8, 8) : 0;
		buffer_text(out, (unicode ? blocks : letters)[eighths]);
	}
	while (out->bytes[out->size - 1] == ' ')
		out->size--;
	buffer_char(out, '\n');
}

void chart_time_axis(struct buffer *out, uint64_t from_ns, uint64_t until_ns, size_t columns)
{
	struct shown from = from_ns ? show_time(from_ns) : (struct shown){ "0" };
	struct shown until = show_time(until_ns);
	size_t labels = strlen(from.text) + strlen(until.text);

	buffer_text(out, from.text);
	buffer_repeat(out, ' ', columns > labels ? columns - labels : 1);
	buffer_format(out, "%s\n", until.text);
}

void chart_timeline(struct buffer *out, struct timeline *timeline, uint64_t until_ns,
		    const struct text_style *style)
{
	size_t slots = timeline_slot(timeline, until_ns) + 1;
	uint64_t faults[WIDEST_CHART] = { 0 }, peak = 0;

	for (size_t slot = slots; slot < TIMELINE_SLOTS; slot++)
		slots = timeline->faults[slot] ? slot + 1 : slots;

	/* Every column has the same number of slots, or a steady rate would look uneven. */
	size_t slots_each = (slots - 1) / chart_width(style) + 1;
	size_t columns = (slots - 1) / slots_each + 1;
	double column_ns = (double)slots_each * (double)(UINT64_C(1) << timeline->slot_shift);

	for (size_t slot = 0; slot < slots; slot++) {
		faults[slot / slots_each] += timeline->faults[slot];
		peak = MAX(peak, faults[slot / slots_each]);
	}
	if (!peak || slots < 2)
		return;

	AUTO_FREE char *note = string_format("  (tallest: %s in %s)", show_count(peak).text,
					     show_time((uint64_t)column_ns).text);

	buffer_char(out, '\n');
	text_bold(out, "Faults over time", style);
	if (strlen("Faults over time") + strlen(note) <= chart_width(style))
		buffer_text(out, note);
	buffer_char(out, '\n');
	for (size_t row = TIMELINE_HEIGHT; row--;)
		chart_row(out, faults, columns, peak, row, TIMELINE_HEIGHT, style->unicode);
	chart_time_axis(out, timeline->from_ns, until_ns, columns);
}
