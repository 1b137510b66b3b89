#include "render/rows.h"

#include "render/syscall_text.h"
#include "render/values.h"

#include <inttypes.h>

struct row_sink {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
};

static struct row_sink *rows_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct row_sink, sink);
}

static struct error *jsonl_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct row_sink *rows = rows_of(sink);

	for (size_t i = 0; i < count; i++) {
		buffer_text(&rows->stream->buffer, "{\"event\":\"fault\"");
		json_fault_members(&rows->stream->buffer, rows->trace, &faults[i]);
		buffer_text(&rows->stream->buffer, "}\n");
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static uint64_t unless_negative(int32_t number)
{
	return number < 0 ? UNMEASURED : (uint64_t)number;
}

static void add_syscall(struct buffer *out, struct trace *trace, const struct notice *notice)
{
	const struct task *task = catalog_task(&trace->catalog, notice->task);
	const struct syscall *syscall = &notice->syscall;
	AUTO_BUFFER arguments = { 0 };

	syscall_text_arguments(&arguments, trace, syscall);
	json_number(out, "duration_ns", syscall->duration_ns);
	json_number(out, "pid", unless_negative(task->pid));
	json_number(out, "tid", unless_negative(task->tid));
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
	buffer_char(out, '{');
	json_text(out, "event", notice->type == NOTICE_LOSS ? "lost" : "syscall");
	json_number(out, "time_ns", trace_elapsed_ns(rows->trace, notice->time_ns));
	json_number(out, "cpu", unless_negative(notice->cpu));
	if (notice->type == NOTICE_SYSCALL) {
		add_syscall(out, rows->trace, notice);
	} else {
		json_number(out, "until_ns", trace_elapsed_ns(rows->trace, notice->loss.until_ns));
		json_number(out, "faults", notice->loss.faults);
		json_number(out, "records", notice->loss.records);
	}
	buffer_text(out, "}\n");
	return stream_drain(rows->stream);
}

static struct error *jsonl_finish(struct sink *sink)
{
	struct row_sink *rows = rows_of(sink);

	buffer_text(&rows->stream->buffer, "{\"event\":\"totals\"");
	json_totals_members(&rows->stream->buffer, &rows->trace->totals);
	buffer_text(&rows->stream->buffer, "}\n");
	return NULL;
}

static struct error *csv_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct row_sink *rows = rows_of(sink);

	for (size_t i = 0; i < count; i++) {
		csv_fault_cells(&rows->stream->buffer, rows->trace, &faults[i]);
		buffer_char(&rows->stream->buffer, '\n');
		TRY(stream_drain(rows->stream));
	}
	return NULL;
}

static struct error *flush(struct sink *sink, uint64_t now_ns)
{
	return stream_flush(rows_of(sink)->stream);
}

static void destroy(struct sink *sink)
{
	free(rows_of(sink));
}

static struct sink *row_sink_create(struct trace *trace, struct stream *stream)
{
	struct row_sink *rows = NEW(struct row_sink);

	*rows = (struct row_sink){ { .tick = flush, .destroy = destroy }, trace, stream };
	return &rows->sink;
}

struct sink *jsonl_sink_create(struct trace *trace, struct stream *stream, bool totals_only)
{
	struct sink *sink = row_sink_create(trace, stream);

	sink->faults = totals_only ? NULL : jsonl_faults;
	sink->notice = totals_only ? NULL : jsonl_notice;
	sink->finish = jsonl_finish;
	return sink;
}

struct sink *csv_sink_create(struct trace *trace, struct stream *stream)
{
	struct sink *sink = row_sink_create(trace, stream);

	sink->faults = csv_faults;
	csv_fault_header(&stream->buffer);
	buffer_char(&stream->buffer, '\n');
	return sink;
}
