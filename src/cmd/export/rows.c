/* A row for each fault, which says where and when it is from, so that many hosts' can be pooled. */
#include "cmd/export/formats.h"
#include "render/values.h"

#include "base/text.h"

struct rows {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
};

static uint64_t wall_time_ns(const struct trace *trace, const struct fault *fault)
{
	if (!trace->info.wall_clock_ns || trace->info.flags & TRACE_NO_TIMES)
		return UNMEASURED;
	return trace->info.wall_clock_ns + trace_elapsed_ns(trace, fault->time_ns);
}

static struct error *write_jsonl(struct sink *sink, struct fault *faults, size_t count)
{
	struct rows *rows = CONTAINER_OF(sink, struct rows, sink);
	struct buffer *out = &rows->stream->buffer;
	struct trace *trace = rows->trace;
	AUTO_BUFFER start = { 0 };

	buffer_text(&start, "{\"event\":\"fault\"");
	json_text(&start, "host", trace_string(trace, trace->info.host));
	json_text(&start, "recording_id", trace_string(trace, trace->info.id));
	for (size_t i = 0; i < count; i++) {
		buffer_add(out, start.bytes, start.size);
		json_number(out, "wall_time_ns", wall_time_ns(trace, &faults[i]));
		json_fault_members(out, trace, &faults[i]);
		buffer_text(out, "}\n");
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static struct error *write_csv(struct sink *sink, struct fault *faults, size_t count)
{
	struct rows *rows = CONTAINER_OF(sink, struct rows, sink);
	struct buffer *out = &rows->stream->buffer;
	struct trace *trace = rows->trace;
	AUTO_BUFFER origin = { 0 };

	buffer_char(&origin, ',');
	text_csv(&origin, trace_string(trace, trace->info.host) ?: "");
	buffer_char(&origin, ',');
	text_csv(&origin, trace_string(trace, trace->info.id) ?: "");
	buffer_char(&origin, ',');
	for (size_t i = 0; i < count; i++) {
		csv_fault_cells(out, trace, &faults[i]);
		buffer_add(out, origin.bytes, origin.size);
		csv_number(out, wall_time_ns(trace, &faults[i]));
		buffer_char(out, '\n');
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static struct error *flush(struct sink *sink, uint64_t now_ns)
{
	return stream_flush(CONTAINER_OF(sink, struct rows, sink)->stream);
}

static void destroy(struct sink *sink)
{
	free(CONTAINER_OF(sink, struct rows, sink));
}

static struct error *create_jsonl(const struct export_request *request, struct sink **sink)
{
	struct rows *rows = NEW(struct rows);

	*rows = (struct rows){ { .faults = write_jsonl, .tick = flush, .destroy = destroy },
			       request->trace,
			       request->stream };
	*sink = &rows->sink;
	return NULL;
}

static struct error *create_csv(const struct export_request *request, struct sink **sink)
{
	TRY(create_jsonl(request, sink));
	(*sink)->faults = write_csv;
	csv_fault_header(&request->stream->buffer);
	buffer_text(&request->stream->buffer, ",host,recording_id,wall_time_ns\n");
	return NULL;
}

static void add_needs(struct needs *needs)
{
	needs->refaults = true;
}

const struct export_format jsonl_export = {
	.name = "jsonl",
	.extensions = ".jsonl .ndjson",
	.add_needs = add_needs,
	.create = create_jsonl,
};

const struct export_format csv_export = {
	.name = "csv",
	.extensions = ".csv",
	.add_needs = add_needs,
	.create = create_csv,
};
