#include "cmd/report/footprint/footprint.h"

#include "cmd/report/overview.h"
#include "render/group_rows.h"
#include "render/values.h"

enum { PROSE_WIDTH = 80, CHART_HEIGHT = 8, LABEL_WIDTH = 10, MOST_CAVEATS = 12 };

/* What keeps the figures from being the kernel's own. */
struct caveats {
	struct caveat {
		const char *id;
		char *text;
	} items[MOST_CAVEATS];
	size_t count;
};

static void add_caveat(struct caveats *caveats, bool holds, const char *id, char *text)
{
	if (holds)
		caveats->items[caveats->count++] = (struct caveat){ id, text };
	else
		free(text);
}

static void caveats_free(struct caveats *caveats)
{
	for (size_t i = 0; i < caveats->count; i++)
		free(caveats->items[i].text);
}

static uint64_t doubtful_at_peak(const struct footprint *footprint)
{
	uint64_t bytes = 0;

	VECTOR_EACH(row, &footprint->owners.rows)
		bytes += row->bytes.doubtful;
	return bytes;
}

/* Every program has a few pages in doubt. */
static bool is_notable(const struct footprint *footprint, uint64_t bytes)
{
	return bytes > MAX(footprint->tally.peak_bytes / 50, 16 * footprint->tally.page_size);
}

static struct caveats caveats_of(const struct footprint *footprint)
{
	const struct trace *trace = footprint->trace;
	const bool sees_releases = trace->info.flags & TRACE_EXACT_MAPPINGS;
	const uint64_t doubtful = doubtful_at_peak(footprint);
	const uint64_t unseen = trace->info.seeks_hidden ? footprint->unplaced_faults
							 : totals_untraced(&trace->totals);
	struct caveats caveats = { 0 };

	add_caveat(
		&caveats, !sees_releases, "releases-unseen",
		string_copy(
			"munmap, madvise and the like weren't seen: that takes pgflt as root, "
			"without --light. So a page counts until its address faults again or "
			"its process ends, and the true peak may be lower, or at another time."));
	add_caveat(&caveats, sees_releases && is_notable(footprint, footprint->found_gone),
		   "late-releases",
		   string_format("%s counted until their addresses faulted again. They had gone "
				 "unseen, as by swapping.",
				 show_size(footprint->found_gone).text));
	add_caveat(
		&caveats, is_notable(footprint, doubtful), "maybe-not-private",
		string_format("%s of the peak is counted as written, and may only have been read, "
			      "which takes no private memory. As root, --access tells.",
			      show_size(doubtful).text));
	add_caveat(
		&caveats, footprint->lacks_sizes, "page-sizes-unknown",
		string_copy(
			"The sizes of pages aren't known, so a huge page counts as a small one."));
	add_caveat(&caveats,
		   unseen == UNMEASURED ||
			   is_notable(footprint, unseen * footprint->tally.page_size),
		   "faults-unseen",
		   string_format("What %s faults inside system calls brought in is left out.",
				 unseen == UNMEASURED ? "any untraced" : show_count(unseen).text));
	add_caveat(&caveats,
		   !(trace->info.flags & TRACE_FROM_EXEC) || footprint->options.from_ns ||
			   trace_lacks(trace, GAP_WINDOW),
		   "began-late",
		   string_copy("Memory that was brought in before the start is left out."));
	add_caveat(&caveats, trace_lacks(trace, GAP_SAMPLED), "sampled",
		   string_copy("Each page stands for several, so the figures are estimates."));
	add_caveat(&caveats,
		   trace_lacks(trace, (GAPS_BETWEEN_FAULTS & ~GAP_SAMPLED) | GAP_LOST_MAPPINGS |
					      GAP_SOME_THREADS | GAP_PRIVILEGED_EXEC),
		   "incomplete",
		   string_copy("The input lacks some faults or calls, and so what they brought in "
			       "or gave back."));
	add_caveat(
		&caveats, footprint->pool.overflowed, "too-many-pages",
		string_copy(
			"There were too many pages to follow, and the rest count until the end."));
	return caveats;
}

static size_t rows_shown(const struct footprint *footprint)
{
	return MIN(footprint->options.top ?: SIZE_MAX, footprint->owners.rows.count);
}

static uint64_t since_start(const struct footprint *footprint, uint64_t ns)
{
	return trace_lacks(footprint->trace, GAP_NO_TIMES) ? UNMEASURED
							   : footprint->options.from_ns + ns;
}

/* Every row has the fields of every sort of owner. */
static void add_fields(struct buffer *out, const struct footprint *footprint,
		       const struct owner_row *owner)
{
	static const uint64_t no_values[MAX_GROUP_FIELDS];
	const struct owners *owners = &footprint->owners;

	for (size_t sort = 0; sort < owners->sorts; sort++)
		(footprint->options.format == REPORT_JSON ? json_row_fields : csv_row_fields)(
			out, owners->groupings[sort],
			sort == owner->sort ? owner->row
					    : &(struct group_row){ .values = no_values });
}

static struct error *print_csv(const struct footprint *footprint)
{
	struct buffer *out = &footprint->stream->buffer;

	for (size_t sort = 0; sort < footprint->owners.sorts; sort++)
		csv_field_names(out, grouping_by(footprint->owners.groupings[sort]));
	buffer_text(out, "bytes,doubtful_bytes\n");
	for (size_t i = 0; i < rows_shown(footprint); i++) {
		const struct owner_row *owner = &footprint->owners.rows.items[i];

		add_fields(out, footprint, owner);
		csv_number(out, private_bytes_at_most(owner->bytes));
		buffer_char(out, ',');
		csv_number(out, owner->bytes.doubtful);
		buffer_char(out, '\n');
		TRY(stream_drain(footprint->stream));
	}
	return NULL;
}

static struct error *print_json(const struct footprint *footprint, const struct caveats *caveats)
{
	const struct tally *tally = &footprint->tally;
	struct buffer *out = &footprint->stream->buffer;

	json_begin(out);
	json_number(out, "schema", 1);
	json_totals(out, "totals", footprint->trace);
	json_break_line(out);
	json_number(out, "peak_bytes", tally->peak_bytes);
	json_number(out, "peak_time_ns", since_start(footprint, tally->peak_ns));
	json_number(out, "doubtful_bytes", doubtful_at_peak(footprint));
	json_number(out, "brought_in_bytes", tally->brought_in);
	json_number(out, "end_bytes", tally->bytes);
	json_number(out, "rss_anon_bytes", footprint->kernel_bytes ?: UNMEASURED);
	json_array(out, "caveats");
	for (size_t i = 0; i < caveats->count; i++) {
		json_row(out, !i);
		json_text(out, "id", caveats->items[i].id);
		json_text(out, "text", caveats->items[i].text);
		json_end_object(out);
	}
	json_end_array(out);
	json_array(out, "rows");
	for (size_t i = 0; i < rows_shown(footprint); i++) {
		const struct owner_row *owner = &footprint->owners.rows.items[i];

		json_row(out, !i);
		add_fields(out, footprint, owner);
		json_number(out, "bytes", private_bytes_at_most(owner->bytes));
		json_number(out, "doubtful_bytes", owner->bytes.doubtful);
		json_end_object(out);
		TRY(stream_drain(footprint->stream));
	}
	json_end_array(out);
	json_array(out, "timeline");
	for (size_t i = 0; i < tally_slots(tally) && !trace_lacks(footprint->trace, GAP_NO_TIMES);
	     i++) {
		json_row(out, !i);
		json_number(out, "time_ns",
			    since_start(footprint, (uint64_t)i << tally->slot_shift));
		json_number(out, "bytes", tally->levels[i]);
		json_end_object(out);
	}
	json_end_array(out);
	json_end(out);
	return NULL;
}

static void print_chart(const struct footprint *footprint, unsigned width, bool unicode)
{
	const struct tally *tally = &footprint->tally;
	const size_t slots = tally_slots(tally);
	const size_t columns = MIN(MAX(width, 3 * LABEL_WIDTH) - LABEL_WIDTH - 1, slots);
	struct buffer *out = &footprint->stream->buffer;
	uint64_t levels[PROSE_WIDTH] = { 0 };

	for (size_t slot = 0; slot < slots; slot++)
		levels[slot * columns / slots] =
			MAX(levels[slot * columns / slots], tally->levels[slot]);
	buffer_char(out, '\n');
	for (size_t row = CHART_HEIGHT; row--;) {
		buffer_format(
			out, "%*s ", LABEL_WIDTH,
			(row + 1) % (CHART_HEIGHT / 2)
				? ""
				: show_size(tally->peak_bytes / CHART_HEIGHT * (row + 1)).text);
		chart_row(out, levels, columns, tally->peak_bytes, row, CHART_HEIGHT, unicode);
	}
	buffer_repeat(out, ' ', LABEL_WIDTH + 1);
	chart_time_axis(out, footprint->options.from_ns, since_start(footprint, tally->now_ns),
			columns);
}

static void add_default_cells(struct text_table *table, const struct trace *trace,
			      const struct owner_row *owner)
{
	static const char *const sorts[OWNER_SORTS] = { "allocated in", "touched by", "faulted in",
							"region" };
	const struct group_row *row = owner->row;

	text_table_cell(table, sorts[owner->sort]);
	text_table_cell(table, trace_string(trace, (string_id)row->values[0]) ?: "?");
	text_table_cell(table, group_row_knows(row, 1)
				       ? trace_string(trace, (string_id)row->values[1])
				       : "");
}

static void print_owners(const struct footprint *footprint, const struct text_style *style)
{
	const struct owners *owners = &footprint->owners;
	struct buffer *out = &footprint->stream->buffer;
	AUTO_TEXT_TABLE table = { 0 };

	text_table_column(&table, "bytes", COLUMN_NUMBER, 0);
	text_table_column(&table, "share", COLUMN_NUMBER, 1);
	if (owners->sorts == 1) {
		table_field_columns(&table, grouping_by(owners->groupings[0]));
	} else {
		text_table_column(&table, "At the peak", COLUMN_NOTE, 0);
		text_table_column(&table, "", COLUMN_NAME, 0);
		text_table_column(&table, "", COLUMN_NAME, 0);
	}
	for (size_t i = 0; i < rows_shown(footprint); i++) {
		const struct owner_row *owner = &owners->rows.items[i];
		uint64_t bytes = private_bytes_at_most(owner->bytes);

		text_table_cell(&table, show_size(bytes).text);
		text_table_cell(&table, show_share(bytes, footprint->tally.peak_bytes).text);
		if (owners->sorts == 1)
			table_field_cells(&table, owners->groupings[0], owner->row);
		else
			add_default_cells(&table, footprint->trace, owner);
	}
	buffer_char(out, '\n');
	text_table_print(&table, out, style);
	if (rows_shown(footprint) < owners->rows.count)
		buffer_format(out, "and %s more; --top 0 shows every row\n",
			      show_count(owners->rows.count - rows_shown(footprint)).text);
}

static void print_text(const struct footprint *footprint, const struct caveats *caveats)
{
	const struct tally *tally = &footprint->tally;
	const struct text_style style = text_style_of(footprint->stream);
	const unsigned width = MIN(style.width ?: PROSE_WIDTH, PROSE_WIDTH);
	const bool has_times = !trace_lacks(footprint->trace, GAP_NO_TIMES);
	struct buffer *out = &footprint->stream->buffer;
	AUTO_BUFFER text = { 0 };

	buffer_format(&text,
		      "%s brought in %s%s of private memory, and %s was given back.\n"
		      "The peak was %s%s",
		      footprint->filter ? "The selected faults" : "Faults",
		      caveats->count ? "about " : "", show_size(tally->brought_in).text,
		      show_size(tally->brought_in - tally->bytes).text,
		      caveats->count ? "about " : "", show_size(tally->peak_bytes).text);
	if (has_times && tally->peak_bytes)
		buffer_format(&text, ", at %s",
			      show_time(since_start(footprint, tally->peak_ns)).text);
	buffer_char(&text, '.');
	if (caveats->count && footprint->kernel_bytes)
		buffer_format(&text, "\nBy the kernel's count, one process held at least %s.",
			      show_size(footprint->kernel_bytes).text);
	text_wrapped(out, "", buffer_string(&text), width);
	if (tally->peak_bytes && has_times)
		print_chart(footprint, width, style.unicode);
	if (tally->peak_bytes)
		print_owners(footprint, &style);
	buffer_text(out, caveats->count ? "\n" : "");
	for (size_t i = 0; i < caveats->count; i++)
		text_wrapped(out, "- ", caveats->items[i].text, width);
}

struct error *footprint_print(struct footprint *footprint)
{
	CLEANUP(caveats_free) struct caveats caveats = caveats_of(footprint);

	if (footprint->options.format == REPORT_JSON)
		return print_json(footprint, &caveats);
	if (footprint->options.format == REPORT_TEXT) {
		print_text(footprint, &caveats);
		return NULL;
	}
	for (size_t i = 0; i < caveats.count; i++)
		remark(&footprint->trace->remarks, REMARK_NOTE, "%s", caveats.items[i].text);
	return print_csv(footprint);
}
