
#include "base/text.h"
#include "cmd/trace/thread_stats.h"
#include "render/coverage.h"
#include "render/values.h"

#include <inttypes.h>

enum { NAME_WIDTH = 24 };

struct thread_summary {
	struct sink sink;
	struct holder holder;
	struct trace *trace;
	struct stream *stream;
	bool as_jsonl;
	struct thread_stats stats;
};

static struct thread_summary *summary_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct thread_summary, sink);
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct thread_summary *summary = summary_of(sink);

	for (size_t i = 0; i < count; i++)
		thread_stats_add_fault(&summary->stats,
				       catalog_task(&summary->trace->catalog, faults[i].task),
				       &faults[i]);
	return NULL;
}

static struct error *add_notice(struct sink *sink, const struct notice *notice)
{
	struct thread_summary *summary = summary_of(sink);

	if (notice->type == NOTICE_SYSCALL)
		thread_stats_add_syscall(&summary->stats,
					 catalog_task(&summary->trace->catalog, notice->task),
					 &notice->syscall);
	return NULL;
}

static char *thread_name(const struct trace *trace, const struct thread_row *row)
{
	struct buffer name = { 0 };

	text_printable(&name, trace_string(trace, row->comm) ?: "?");
	buffer_format(&name, row->tid < 0 ? "/?" : "/%d", row->tid);
	return buffer_string(&name);
}

static void print_times(struct buffer *out, uint64_t total_ns, struct quantiles *durations)
{
	buffer_format(out, " %9s %9s %9s %9s\n",
		      show_time(durations->count ? total_ns : UNMEASURED).text,
		      show_time(quantiles_at(durations, 50)).text,
		      show_time(quantiles_at(durations, 99)).text,
		      show_time(quantiles_max(durations)).text);
}

static void print_syscalls(struct buffer *out, const struct trace *trace,
			   const struct thread_row *row)
{
	AUTO_FREE char *thread = thread_name(trace, row);

	buffer_format(out, "\n%s\n%-*s %8s %7s %9s %9s %9s %9s\n", thread, NAME_WIDTH, "syscall",
		      "calls", "errors", "total", "p50", "p99", "max");
	VECTOR_EACH(syscall, &row->syscalls) {
		AUTO_BUFFER name = { 0 };

		text_printable(&name, trace_string(trace, syscall->name) ?: "?");
		buffer_format(out, "%-*s %8" PRIu64 " %7" PRIu64, NAME_WIDTH, buffer_string(&name),
			      syscall->calls, syscall->errors);
		print_times(out, syscall->total_ns, &syscall->durations);
	}
}

static void print_text(struct thread_summary *summary, struct buffer *out)
{
	const struct totals *totals = &summary->trace->totals;
	AUTO_FREE char *headline = coverage_headline(summary->trace);
	/* Rare types get a column only when there are any. */
	const bool shown[FAULT_TYPES] = {
		[FAULT_MINOR] = true,
		[FAULT_MAJOR] = true,
		[FAULT_UNFINISHED] = totals->by_type[FAULT_UNFINISHED],
		[FAULT_UNKNOWN] = totals->by_type[FAULT_UNKNOWN],
	};

	buffer_format(out, "\n%s\n\n%-*s", headline, NAME_WIDTH, "thread");
	for (size_t type = 0; type < FAULT_TYPES; type++)
		if (shown[type])
			buffer_format(out, " %7s", fault_type_names[type]);
	buffer_format(out, " %9s %9s %9s %9s\n", "stall", "p50", "p99", "max");
	VECTOR_EACH(row, &summary->stats.ranked) {
		AUTO_FREE char *name = thread_name(summary->trace, *row);

		buffer_format(out, "%-*s", NAME_WIDTH, name);
		for (size_t type = 0; type < FAULT_TYPES; type++)
			if (shown[type])
				buffer_format(out, " %*" PRIu64,
					      (int)MAX(strlen(fault_type_names[type]), 7),
					      (*row)->by_type[type]);
		print_times(out, (*row)->stall_ns, &(*row)->durations);
	}
	VECTOR_EACH(row, &summary->stats.ranked)
		if ((*row)->syscalls.count)
			print_syscalls(out, summary->trace, *row);
}

static void json_times(struct buffer *out, const char *total_name, uint64_t total_ns,
		       struct quantiles *durations)
{
	json_number(out, total_name, durations->count ? total_ns : UNMEASURED);
	json_number(out, "p50_ns", quantiles_at(durations, 50));
	json_number(out, "p99_ns", quantiles_at(durations, 99));
	json_number(out, "max_ns", quantiles_max(durations));
}

static void print_json(struct buffer *out, const struct trace *trace, struct thread_row *row)
{
	json_begin(out);
	json_text(out, "event", "thread");
	json_id(out, "pid", row->pid);
	json_id(out, "tid", row->tid);
	json_text(out, "comm", trace_string(trace, row->comm));
	for (size_t type = 0; type < FAULT_TYPES; type++)
		json_number(out, fault_type_names[type], row->by_type[type]);
	json_times(out, "stall_ns", row->stall_ns, &row->durations);
	json_array(out, "syscalls");
	VECTOR_EACH(syscall, &row->syscalls) {
		json_object(out, NULL);
		json_text(out, "name", trace_string(trace, syscall->name));
		json_number(out, "calls", syscall->calls);
		json_number(out, "errors", syscall->errors);
		json_times(out, "total_ns", syscall->total_ns, &syscall->durations);
		json_end_object(out);
	}
	json_end_array(out);
	json_end(out);
}

static struct error *finish(struct sink *sink)
{
	struct thread_summary *summary = summary_of(sink);

	thread_stats_rank(&summary->stats);
	if (summary->as_jsonl)
		VECTOR_EACH(row, &summary->stats.ranked)
			print_json(&summary->stream->buffer, summary->trace, *row);
	else
		print_text(summary, &summary->stream->buffer);
	return NULL;
}

static void keep(struct holder *holder, struct trace *trace)
{
	const struct table *rows = &CONTAINER_OF(holder, struct thread_summary, holder)->stats.rows;

	for (uint32_t id = 1; id < rows->count; id++) {
		const struct thread_row *row = table_at(rows, id);

		trace_keep(trace, ID_STRING, row->comm);
		VECTOR_EACH(syscall, &row->syscalls)
			trace_keep(trace, ID_STRING, syscall->name);
	}
}

static void destroy(struct sink *sink)
{
	holder_remove(&summary_of(sink)->holder);
	thread_stats_free(&summary_of(sink)->stats);
	free(summary_of(sink));
}

struct sink *thread_summary_create(struct trace *trace, struct stream *stream, bool as_jsonl)
{
	struct thread_summary *summary = NEW(struct thread_summary);

	*summary = (struct thread_summary){ .sink = { .faults = add_faults,
						      .notice = add_notice,
						      .finish = finish,
						      .destroy = destroy },
					    .holder.keep = keep,
					    .trace = trace,
					    .stream = stream,
					    .as_jsonl = as_jsonl };
	thread_stats_init(&summary->stats);
	trace_add_holder(trace, &summary->holder);
	return &summary->sink;
}
