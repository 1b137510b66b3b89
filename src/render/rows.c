#include "render/rows.h"

#include "base/text.h"
#include "render/syscall_text.h"
#include "render/values.h"

#include <inttypes.h>

struct row_sink {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	bool with_origin;
};

/* In CSV, columns that were added later follow the origin, so that none ever moves. */
enum { LAST_BEFORE_ORIGIN = FIELD_WEIGHT };

static struct row_sink *rows_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct row_sink, sink);
}

static uint64_t wall_time_ns(const struct trace *trace, const struct fault *fault)
{
	if (!trace->info.wall_clock_ns || trace_lacks(trace, GAP_NO_TIMES))
		return UNMEASURED;
	return trace->info.wall_clock_ns + trace_elapsed_ns(trace, fault->time_ns);
}

static struct error *jsonl_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct row_sink *rows = rows_of(sink);
	struct buffer *out = &rows->stream->buffer;
	struct trace *trace = rows->trace;
	AUTO_BUFFER start = { 0 };

	json_begin(&start);
	json_text(&start, "event", "fault");
	if (rows->with_origin) {
		json_text(&start, "host", trace_string(trace, trace->info.host));
		json_text(&start, "recording_id", trace_string(trace, trace->info.id));
	}
	for (size_t i = 0; i < count; i++) {
		buffer_add(out, start.bytes, start.size);
		if (rows->with_origin)
			json_number(out, "wall_time_ns", wall_time_ns(trace, &faults[i]));
		json_fault_members(out, trace, &faults[i]);
		json_end(out);
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static void add_syscall(struct buffer *out, struct trace *trace, const struct notice *notice)
{
	const struct task *task = catalog_task(&trace->catalog, notice->task);
	const struct syscall *syscall = &notice->syscall;
	AUTO_BUFFER arguments = { 0 };

	syscall_text_arguments(&arguments, trace, syscall);
	json_number(out, "duration_ns", syscall->duration_ns);
	json_id(out, "pid", task->pid);
	json_id(out, "tid", task->tid);
	json_text(out, "comm", trace_string(trace, task->comm));
	json_text(out, "name", trace_string(trace, syscall->name));
	json_text(out, "arguments", buffer_string(&arguments));
	json_key(out, "result");
	if (syscall->duration_ns == UNMEASURED)
		buffer_text(out, "null");
	else
		buffer_format(out, "%" PRId64, syscall->result);
	json_text(out, "error", syscall_error_name(syscall));
}

static struct error *jsonl_notice(struct sink *sink, const struct notice *notice)
{
	struct row_sink *rows = rows_of(sink);
	struct buffer *out = &rows->stream->buffer;

	if (notice->type != NOTICE_SYSCALL && notice->type != NOTICE_LOSS)
		return NULL;
	json_begin(out);
	json_text(out, "event", notice->type == NOTICE_LOSS ? "lost" : "syscall");
	json_number(out, "time_ns", trace_elapsed_ns(rows->trace, notice->time_ns));
	json_id(out, "cpu", notice->cpu);
	if (notice->type == NOTICE_SYSCALL) {
		add_syscall(out, rows->trace, notice);
	} else {
		json_number(out, "until_ns", trace_elapsed_ns(rows->trace, notice->loss.until_ns));
		json_number(out, "faults", notice->loss.faults);
		json_number(out, "records", notice->loss.records);
	}
	json_end(out);
	return stream_drain(rows->stream);
}

static struct error *jsonl_finish(struct sink *sink)
{
	struct buffer *out = &rows_of(sink)->stream->buffer;

	json_begin(out);
	json_text(out, "event", "totals");
	json_totals_members(out, rows_of(sink)->trace);
	json_end(out);
	return NULL;
}

static struct error *csv_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct row_sink *rows = rows_of(sink);
	struct buffer *out = &rows->stream->buffer;
	struct trace *trace = rows->trace;
	AUTO_BUFFER origin = { 0 };

	text_csv(&origin, trace_string(trace, trace->info.host) ?: "");
	buffer_char(&origin, ',');
	text_csv(&origin, trace_string(trace, trace->info.id) ?: "");
	buffer_char(&origin, ',');
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		for (size_t i = 0; i < FIELDS; i++) {
			uint64_t value = 0;
			bool known = fields[i].get(trace, fault, &value);

			csv_value(out, trace, &fields[i], known, value);
			if (i == LAST_BEFORE_ORIGIN && rows->with_origin) {
				buffer_char(out, ',');
				buffer_add(out, origin.bytes, origin.size);
				csv_number(out, wall_time_ns(trace, fault));
			}
			buffer_char(out, i + 1 < FIELDS ? ',' : '\n');
		}
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static struct error *flush(struct sink *sink, uint64_t now_ns)
{
	return stream_flush(rows_of(sink)->stream);
}

struct sink *row_sink_create(struct trace *trace, struct stream *stream, unsigned options)
{
	struct row_sink *rows = NEW(struct row_sink);

	*rows = (struct row_sink){
		{ .tick = flush, .destroy = sink_free }, trace, stream, options & ROWS_ORIGIN
	};
	if (options & ROWS_FAULTS)
		rows->sink.faults = options & ROWS_CSV ? csv_faults : jsonl_faults;
	rows->sink.notice = options & ROWS_NOTICES ? jsonl_notice : NULL;
	rows->sink.finish = options & ROWS_TOTALS ? jsonl_finish : NULL;
	for (size_t i = 0; i < FIELDS && options & ROWS_CSV; i++)
		buffer_format(&stream->buffer, "%s%s%c", fields[i].name,
			      i == LAST_BEFORE_ORIGIN && rows->with_origin
				      ? ",host,recording_id,wall_time_ns"
				      : "",
			      i + 1 < FIELDS ? ',' : '\n');
	return &rows->sink;
}
