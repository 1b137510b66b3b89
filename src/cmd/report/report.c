#include "cmd/report/report.h"

#include "render/cause_text.h"
#include "render/finding_text.h"
#include "render/group_rows.h"
#include "render/values.h"

static struct report *report_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct report, sink);
}

static bool is_overview(const struct report_options *options)
{
	return options->format == REPORT_TEXT && !options->by.count;
}

static bool has_findings(const struct report_options *options)
{
	return is_overview(options) || options->format == REPORT_JSON;
}

static void note_threads(struct report *report, const struct fault *faults, size_t count)
{
	for (size_t i = 0; i < count && !report->many_threads; i++) {
		int32_t tid = catalog_task(&report->trace->catalog, faults[i].task)->tid;

		report->first_tid = report->first_tid ?: tid;
		report->many_threads = tid != report->first_tid;
	}
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct report *report = report_of(sink);

	note_threads(report, faults, count);
	for (size_t i = 0; report->findings && i < count; i++)
		cause_sums_add(&report->causes, &faults[i]);
	if (report->children)
		for (size_t i = 0; i < count; i++)
			children_add(report->children, &faults[i]);
	else if (report->trees)
		for (size_t i = 0; i < count; i++)
			row_trees_add(report->trees,
				      report->rows ? grouping_add(report->rows, &faults[i]) : 0,
				      &faults[i]);
	else if (report->rows)
		TRY(sink_faults(grouping_sink(report->rows), faults, count));
	if (report->listing)
		listing_add(report->listing, faults, count);
	if (report->overview)
		TRY(sink_faults(&report->overview->sink, faults, count));
	return report->findings ? sink_faults(findings_sink(report->findings), faults, count)
				: NULL;
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct report *report = report_of(sink);

	hidden_rows_notice(&report->hidden, report->trace, notice);
	if (report->rows)
		TRY(sink_notice(grouping_sink(report->rows), notice));
	if (report->overview)
		TRY(sink_notice(&report->overview->sink, notice));
	return report->findings ? sink_notice(findings_sink(report->findings), notice) : NULL;
}

struct group_rows report_rank(const struct report *report)
{
	const struct report_options *options = &report->options;

	if (report->children)
		return children_rank(report->children, options->order, options->top);
	return grouping_rank(report->rows ?: report->overview->views[VIEW_KINDS], options->order,
			     options->top);
}

static struct error *print_json(struct report *report)
{
	struct buffer *out = &report->stream->buffer;
	struct group_rows rows = report_rank(report);
	struct finding_list findings = findings_conclude(report->findings);

	json_begin(out);
	json_number(out, "schema", 1);
	json_totals(out, "totals", report->trace);
	json_array(out, "rows");
	for (size_t i = 0; i < rows.count; i++) {
		json_row(out, !i);
		json_row_fields(out, report->rows, &rows.items[i]);
		json_row_figures(out, rows.items[i].figures);
		if (report->children) {
			struct cost own = children_own_cost(report->children, &rows.items[i]);

			json_number(out, "self_faults", own.faults);
			json_number(out, "self_stall_ns", own.stall_ns);
		}
		json_end_object(out);
		TRY(stream_drain(report->stream));
	}
	json_end_array(out);
	json_break_line(out);
	cause_sums_json(out, report->trace, &report->causes);
	json_break_line(out);
	hidden_rows_json(out, &report->hidden, report->trace);
	json_break_line(out);
	findings_json(out, &findings);
	json_text(out, "unchecked", findings.unchecked);
	json_end(out);
	return NULL;
}

static struct error *print_csv(struct report *report)
{
	struct buffer *out = &report->stream->buffer;
	struct group_rows rows = report_rank(report);

	csv_row_header(out, report->rows);
	buffer_text(out, report->children ? ",self_faults,self_stall_ns" : "");
	csv_end_header(out);
	VECTOR_EACH(row, &rows) {
		csv_row(out, report->rows, row);
		if (report->children) {
			struct cost own = children_own_cost(report->children, row);

			buffer_char(out, ',');
			csv_number(out, own.faults);
			buffer_char(out, ',');
			csv_number(out, own.stall_ns);
		}
		csv_end_row(out, row);
		TRY(stream_drain(report->stream));
	}
	return NULL;
}

static struct error *finish(struct sink *sink)
{
	struct report *report = report_of(sink);

	if (report->options.format == REPORT_TEXT)
		return report_print_text(report);
	return report->options.format == REPORT_JSON ? print_json(report) : print_csv(report);
}

static void destroy(struct sink *sink)
{
	struct report *report = report_of(sink);

	children_destroy(report->children);
	grouping_destroy(report->rows);
	overview_destroy(report->overview);
	row_trees_destroy(report->trees);
	listing_destroy(report->listing);
	hidden_rows_free(&report->hidden);
	findings_destroy(report->findings);
	free(report);
}

void report_request(const struct report_options *options, struct field_request *request,
		    struct needs *needs)
{
	group_by_request(&options->by, request);
	if (options->trees || options->children)
		request->named |= FIELD_BIT(STACK);
	if (has_findings(options)) {
		request->shown |= FINDINGS_SHOWN;
		request->named |= FINDINGS_NAMED;
		needs->wanted |= FINDINGS_NEEDS;
	}
}

/* In text, stacks are drawn as trees and not as a column. */
static struct group_by columns_of(const struct report_options *options)
{
	struct group_by by = options->by;

	by.count = 0;
	for (size_t i = 0; i < options->by.count; i++)
		if (options->format != REPORT_TEXT || options->by.fields[i]->type != VALUE_STACK)
			by.fields[by.count++] = options->by.fields[i];
	return by;
}

struct sink *report_create(struct trace *trace, struct stream *stream,
			   const struct report_options *options)
{
	struct report *report = NEW(struct report);
	struct group_by by = columns_of(options);

	report->sink = (struct sink){
		.faults = add_faults, .notice = take_notice, .finish = finish, .destroy = destroy
	};
	report->trace = trace;
	report->stream = stream;
	report->options = *options;
	if (is_overview(options))
		report->overview = overview_create(trace, options->from_ns);
	else
		report->rows = grouping_create(trace, &by);
	if (options->trees)
		report->trees = row_trees_create(trace, options->direction);
	if (options->children)
		report->children = children_create(report->rows, report->trees, options->frames);
	if (options->shows_source)
		report->listing = listing_create(report->rows);
	if (has_findings(options))
		report->findings = findings_create(trace, options->input);
	return &report->sink;
}
