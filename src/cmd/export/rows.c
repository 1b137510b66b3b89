#include "render/rows.h"
#include "cmd/export/formats.h"
#include "render/values.h"

struct last_line {
	struct sink sink;
	const struct trace *trace;
	struct stream *stream;
};

/* It says what the rows lack, and is all that tells of a recording with no faults. */
static struct error *add_totals(struct sink *sink)
{
	const struct last_line *line = CONTAINER_OF(sink, struct last_line, sink);
	const struct trace *trace = line->trace;
	struct buffer *out = &line->stream->buffer;

	json_begin(out);
	json_text(out, "event", "totals");
	json_text(out, "host", trace_string(trace, trace->info.host));
	json_text(out, "recording_id", trace_string(trace, trace->info.id));
	json_number(out, "wall_time_ns", trace->info.wall_clock_ns ?: UNMEASURED);
	json_text(out, "selection",
		  trace_string(trace, trace->gaps.filter_to_save ?: trace->gaps.filter));
	json_bool(out, "has_durations", trace->info.flags & TRACE_DURATIONS);
	json_totals_members(out, trace);
	json_end(out);
	return NULL;
}

static struct error *create_jsonl(const struct export_request *request, struct sink **sink)
{
	struct last_line *line = NEW(struct last_line);

	*line = (struct last_line){ { .finish = add_totals, .destroy = sink_free },
				    request->trace,
				    request->stream };
	*sink = sink_both(
		row_sink_create(request->trace, request->stream, ROWS_FAULTS | ROWS_ORIGIN),
		&line->sink);
	return NULL;
}

static struct error *create_csv(const struct export_request *request, struct sink **sink)
{
	*sink = row_sink_create(request->trace, request->stream,
				ROWS_CSV | ROWS_FAULTS | ROWS_ORIGIN);
	return NULL;
}

const struct export_format jsonl_export = {
	.name = "jsonl",
	.extensions = ".jsonl .ndjson",
	.holds_no_ids = true,
	.fields.shown = ALL_FIELDS,
	.create = create_jsonl,
};

const struct export_format csv_export = {
	.name = "csv",
	.extensions = ".csv",
	.omits_gaps = true,
	.holds_no_ids = true,
	.fields.shown = ALL_FIELDS,
	.create = create_csv,
};
