#include "cmd/report/report.h"

#include "base/text.h"
#include "cmd/report/startup.h"
#include "render/coverage.h"
#include "render/values.h"

/* Text leaves out the sections that had less than this share of all that was read or touched. */
enum { SMALLEST_SHARE = 100 };

struct startup_report {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	struct report_options options;
	struct file_use use;
};

/* perf's `page-faults` event alone doesn't tell a fault that waited from one that didn't. */
static bool knows_waits(const struct trace *trace)
{
	return trace->totals.by_type[FAULT_MINOR] || trace->totals.by_type[FAULT_MAJOR];
}

static uint64_t counted(const struct trace *trace, uint64_t waits)
{
	return knows_waits(trace) ? waits : UNMEASURED;
}

static uint64_t waited_ns(const struct trace *trace, struct waiting waiting)
{
	return trace->info.flags & TRACE_DURATIONS ? waiting.ns : UNMEASURED;
}

static uint64_t first_ns(const struct trace *trace, const struct startup_file *file)
{
	return trace_lacks(trace, GAP_NO_TIMES) ? UNMEASURED : file->first_ns;
}

static const char *path_of(const struct trace *trace, const struct startup_file *file)
{
	return trace_string(trace, catalog_object(&trace->catalog, file->object)->path) ?: "?";
}

static size_t functions_shown(const struct startup_report *report, const struct startup *startup)
{
	return MIN(startup->functions.count, report->options.top ?: SIZE_MAX);
}

static void json_waiting(struct buffer *out, const struct trace *trace, struct waiting waiting)
{
	json_number(out, "waits", counted(trace, waiting.faults));
	json_number(out, "major", counted(trace, waiting.major));
	json_number(out, "waited_ns", waited_ns(trace, waiting));
}

static void json_figures(struct buffer *out, const struct trace *trace,
			 const struct startup_figures *figures)
{
	json_number(out, "size", figures->size);
	json_number(out, "touched", figures->touched);
	json_number(out, "read", figures->read);
	json_waiting(out, trace, figures->waiting);
}

/* An eviction that the kernel wouldn't confirm is no evidence either way. */
static void json_cold(struct buffer *out, const struct trace *trace)
{
	bool is_verified = false;

	VECTOR_EACH(state, &trace->files.states)
		is_verified |= state->reads_are_known != 0;
	if (trace->info.flags & TRACE_COLD && !is_verified)
		json_text(out, "cold", NULL);
	else
		json_bool(out, "cold", is_verified);
}

static void print_json(const struct startup_report *report, const struct startup *startup)
{
	const struct trace *trace = report->trace;
	struct buffer *out = &report->stream->buffer;

	json_begin(out);
	json_number(out, "schema", 1);
	json_totals(out, "totals", trace);
	json_cold(out, trace);
	json_bool(out, "every_page", trace->info.flags & TRACE_EVERY_PAGE);
	json_array(out, "files");
	VECTOR_EACH(file, &startup->files) {
		json_row(out, file == startup->files.items);
		json_text(out, "file", path_of(trace, file));
		json_number(out, "first_ns", first_ns(trace, file));
		json_figures(out, trace, &file->figures);
		json_array(out, "sections");
		VECTOR_EACH(section, &file->sections) {
			json_object(out, NULL);
			json_text(out, "section", trace_string(trace, section->name));
			json_figures(out, trace, &section->figures);
			json_end_object(out);
		}
		json_end_array(out);
		json_end_object(out);
	}
	json_end_array(out);
	json_break_line(out);
	json_array(out, "functions");
	for (size_t i = 0; i < functions_shown(report, startup); i++) {
		const struct startup_function *function = &startup->functions.items[i];

		json_row(out, !i);
		json_text(out, "object", trace_string(trace, function->object));
		json_text(out, "function", trace_string(trace, function->function));
		json_waiting(out, trace, function->waiting);
		json_end_object(out);
	}
	json_end_array(out);
	json_end(out);
}

static void csv_row(struct buffer *out, const struct trace *trace, const struct startup_file *file,
		    const struct startup_section *section)
{
	const struct startup_figures *figures = section ? &section->figures : &file->figures;
	const uint64_t cells[] = { section ? UNMEASURED : first_ns(trace, file),
				   figures->size,
				   figures->touched,
				   figures->read,
				   counted(trace, figures->waiting.faults),
				   counted(trace, figures->waiting.major),
				   waited_ns(trace, figures->waiting) };

	text_csv(out, path_of(trace, file));
	buffer_char(out, ',');
	text_csv(out, (section ? trace_string(trace, section->name) : NULL) ?: "");
	for (size_t i = 0; i < COUNT_OF(cells); i++) {
		buffer_char(out, ',');
		csv_number(out, cells[i]);
	}
	buffer_char(out, '\n');
}

static void print_csv(const struct startup_report *report, const struct startup *startup)
{
	struct buffer *out = &report->stream->buffer;

	buffer_text(out, "file,section,first_ns,size,touched,read,waits,major,waited_ns\n");
	VECTOR_EACH(file, &startup->files) {
		csv_row(out, report->trace, file, NULL);
		VECTOR_EACH(section, &file->sections)
			csv_row(out, report->trace, file, section);
	}
}

static uint64_t known(uint64_t figure)
{
	return figure == UNMEASURED ? 0 : figure;
}

static void add_waiting_columns(struct text_table *table)
{
	text_table_column(table, "major", COLUMN_NUMBER, 2);
	text_table_column(table, "waited", COLUMN_NUMBER, 0);
}

static void add_waiting_cells(struct text_table *table, const struct trace *trace,
			      struct waiting waiting)
{
	text_table_cell(table, show_count(counted(trace, waiting.major)).text);
	text_table_cell(table, waiting.faults || !knows_waits(trace)
				       ? show_time(waited_ns(trace, waiting)).text
				       : "-");
}

static void add_row(struct text_table *table, const struct trace *trace, const char *first,
		    const char *name, const struct startup_figures *figures)
{
	text_table_cell(table, first);
	text_table_cell(table, name);
	text_table_cell(table, show_size(figures->size).text);
	text_table_cell(table, show_size(figures->touched).text);
	text_table_cell(table, show_size(figures->read).text);
	add_waiting_cells(table, trace, figures->waiting);
}

static bool is_notable(const struct startup_figures *part, const struct startup_figures *all)
{
	return part->touched > all->touched / SMALLEST_SHARE ||
	       known(part->read) > all->read / SMALLEST_SHARE ||
	       part->waiting.ns > all->waiting.ns / SMALLEST_SHARE;
}

static void print_files(struct buffer *out, const struct trace *trace,
			const struct startup *startup, const struct startup_figures *all,
			const struct text_style *style)
{
	AUTO_TEXT_TABLE table = { 0 };

	text_table_column(&table, "first at", COLUMN_NUMBER, 1);
	text_table_column(&table, "file, section", COLUMN_NAME, 0);
	text_table_column(&table, "size", COLUMN_NUMBER, 0);
	text_table_column(&table, "touched", COLUMN_NUMBER, 0);
	text_table_column(&table, "read", COLUMN_NUMBER, 0);
	add_waiting_columns(&table);
	VECTOR_EACH(file, &startup->files) {
		add_row(&table, trace, show_time(first_ns(trace, file)).text,
			text_basename(path_of(trace, file)), &file->figures);
		VECTOR_EACH(section, &file->sections) {
			AUTO_FREE char *name =
				string_format("  %s", trace_string(trace, section->name) ?: "?");

			if (is_notable(&section->figures, all))
				add_row(&table, trace, "", name, &section->figures);
		}
	}
	buffer_char(out, '\n');
	text_table_print(&table, out, style);
}

static void print_functions(const struct startup_report *report, const struct startup *startup,
			    const struct text_style *style)
{
	const struct trace *trace = report->trace;
	AUTO_TEXT_TABLE table = { 0 };

	add_waiting_columns(&table);
	text_table_column(&table, "object", COLUMN_NAME, 0);
	text_table_column(&table, "function that waited", COLUMN_NAME, 0);
	for (size_t i = 0; i < functions_shown(report, startup); i++) {
		const struct startup_function *function = &startup->functions.items[i];

		add_waiting_cells(&table, trace, function->waiting);
		text_table_cell(&table, trace_string(trace, function->object) ?: "?");
		text_table_cell(&table, trace_string(trace, function->function) ?: "?");
	}
	buffer_char(&report->stream->buffer, '\n');
	text_table_print(&table, &report->stream->buffer, style);
}

static void describe_waits(struct buffer *text, const struct trace *trace, struct waiting waiting)
{
	if (!knows_waits(trace)) {
		buffer_text(text, " This input doesn't say which faults waited.");
		return;
	}
	buffer_format(text, " %s fault%s waited", show_count(waiting.faults).text,
		      plural(waiting.faults));
	if (waiting.ns)
		buffer_format(text, " %s", show_time(waiting.ns).text);
	buffer_text(text, " for files.");
}

static bool sees_every_touch(const struct trace *trace)
{
	return trace->info.flags & TRACE_EVERY_PAGE && !trace_lacks(trace, GAPS_BETWEEN_FAULTS);
}

static void describe(struct buffer *text, const struct trace *trace, const struct startup *startup,
		     const struct startup_figures *all)
{
	size_t unmeasured = 0;

	VECTOR_EACH(file, &startup->files)
		unmeasured += file->figures.read == UNMEASURED;
	buffer_format(text, "%s%s of %s file%s was touched",
		      sees_every_touch(trace) ? "" : "At least ", show_size(all->touched).text,
		      show_count(startup->files.count).text, plural(startup->files.count));
	if (unmeasured < startup->files.count)
		buffer_format(text, ", and %s%s was read from disk", unmeasured ? "at least " : "",
			      show_size(all->read).text);
	buffer_char(text, '.');
	describe_waits(text, trace, all->waiting);
	if (!(trace->info.flags & TRACE_EVERY_PAGE))
		buffer_text(text, " One fault may map many pages, up to a whole large folio, and "
				  "touches of those "
				  "aren't seen; --every-page shows them.");
	if (unmeasured)
		buffer_text(text,
			    " Reads are measured only for files that --cold evicted, and that "
			    "the user owns or may write.");
}

static void print_text(const struct startup_report *report, const struct startup *startup)
{
	const struct trace *trace = report->trace;
	struct text_style style = text_style_of(report->stream);
	struct buffer *out = &report->stream->buffer;
	struct startup_figures all = { 0 };
	AUTO_FREE char *coverage = coverage_in_prose(trace);
	AUTO_BUFFER text = { 0 };

	VECTOR_EACH(file, &startup->files) {
		all.touched += file->figures.touched;
		all.read += known(file->figures.read);
		waiting_add(&all.waiting, file->figures.waiting);
	}
	if (startup->files.count)
		describe(&text, trace, startup, &all);
	else
		buffer_text(&text, "No fault is known to have been on a file.");
	if (coverage)
		buffer_format(&text, " %s", coverage);
	text_wrapped(out, "", buffer_string(&text), style.width ?: 100);
	if (startup->files.count)
		print_files(out, trace, startup, &all, &style);
	if (startup->functions.count)
		print_functions(report, startup, &style);
}

static struct startup_report *report_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct startup_report, sink);
}

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	file_use_add(&report_of(sink)->use, faults, count);
	return NULL;
}

static struct error *finish(struct sink *sink)
{
	struct startup_report *report = report_of(sink);
	CLEANUP(startup_free) struct startup startup = startup_summarise(&report->use);

	if (report->options.format == REPORT_JSON)
		print_json(report, &startup);
	else if (report->options.format == REPORT_CSV)
		print_csv(report, &startup);
	else
		print_text(report, &startup);
	return NULL;
}

static void destroy(struct sink *sink)
{
	file_use_free(&report_of(sink)->use);
	free(report_of(sink));
}

struct sink *startup_report_create(struct trace *trace, struct stream *stream,
				   const struct report_options *options)
{
	struct startup_report *report = NEW(struct startup_report);

	*report = (struct startup_report){
		{ .faults = take_faults, .finish = finish, .destroy = destroy },
		trace,
		stream,
		*options,
		{ .trace = trace }
	};
	return &report->sink;
}
