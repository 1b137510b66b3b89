#include "cmd/metrics/metrics.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>

/* A cgroup's path begins with a slash, so no real set has these. */
static const char other_labels[] = "cgroup=\"other\",command=\"other\"";

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_format(out, "# HELP pgflt_%s %s\n# TYPE pgflt_%s %s\n", name, help, name, type);
}

static void add_figure(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	if (value == UNMEASURED)
		return;
	add_heading(out, name, text_ends(name, "_total") ? "counter" : "gauge", help);
	buffer_format(out, "pgflt_%s %" PRIu64 "\n", name, value);
}

static void add_seconds(struct buffer *out, uint64_t ns)
{
	buffer_format(out, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
	while (out->bytes[out->size - 1] == '0')
		out->size--;
	out->size -= out->bytes[out->size - 1] == '.';
}

static void add_counters(struct buffer *out, const char *labels, const struct fault_counts *counts)
{
	/* Zeros too, so that rate() sees the first major fault. */
	for (size_t type = 0; type < FAULT_TYPES; type++)
		if (counts->by_type[type] || type == FAULT_MINOR || type == FAULT_MAJOR)
			buffer_format(out, "pgflt_faults_total{%s,type=\"%s\"} %" PRIu64 "\n",
				      labels, fault_type_names[type], counts->by_type[type]);
}

static void add_histogram(struct buffer *out, const char *labels, const struct fault_counts *counts)
{
	uint64_t so_far = 0;

	for (size_t bucket = 0; bucket < STALL_BUCKETS; bucket++) {
		so_far += counts->timed[bucket];
		buffer_format(out, "pgflt_stall_seconds_bucket{%s,le=\"", labels);
		if (bucket < STALL_BUCKETS - 1)
			add_seconds(out, stall_bounds_ns[bucket]);
		else
			buffer_text(out, "+Inf");
		buffer_format(out, "\"} %" PRIu64 "\n", so_far);
	}
	buffer_format(out, "pgflt_stall_seconds_sum{%s} ", labels);
	add_seconds(out, counts->stall_ns);
	buffer_format(out, "\npgflt_stall_seconds_count{%s} %" PRIu64 "\n", labels, so_far);
}

static void add_each_set(struct buffer *out, const struct label_sets *sets,
			 void (*add)(struct buffer *, const char *, const struct fault_counts *))
{
	for (size_t i = 0; i < sets->sets.count; i++)
		add(out, strings_get(&sets->labels, (string_id)i + 1), &sets->sets.items[i].counts);
	add(out, other_labels, &sets->other);
}

static void add_own_figures(struct buffer *out, const struct metrics *metrics, bool running)
{
	const struct trace *trace = metrics->trace;
	const struct label_sets *sets = &metrics->sets;

	add_figure(out, "counted_faults_total", "Faults under any label set, past or present.",
		   fault_counts_total(&sets->all));
	add_figure(out, "lost_faults_total", "Faults that happened but could not be counted.",
		   trace->totals.lost);
	add_figure(out, "loss_events_total", "Times that a ring overflowed.", metrics->loss_events);
	add_figure(out, "label_sets", "Label sets in use, besides other.", sets->sets.count);
	add_figure(out, "label_sets_limit", "How many there may be.", sets->limit);
	add_figure(out, "label_sets_expired_total", "Label sets dropped for being idle.",
		   sets->expired);
	add_figure(out, "failed_writes_total", "Rewrites of this file that failed.",
		   metrics->failed_writes);
	add_figure(out, "sample_period", "One fault in this many is measured, and counts as many.",
		   trace->info.period ?: UNMEASURED);
	add_figure(out, "running", "0 in the last write.", running);
	add_figure(out, "last_write_timestamp_seconds", "When this file was written.",
		   clock_ns(CLOCK_REALTIME) / NS_PER_S);
	add_heading(out, "info", "gauge", "What is traced, and how.");
	buffer_text(out, "pgflt_info{version=\"" PGFLT_VERSION "\",");
	label_append(out, "engine", trace_string(trace, trace->info.engine) ?: "");
	buffer_format(out, ",modes=\"%s\"} 1\n",
		      trace_lacks(trace, GAP_USER_ONLY) ? "user" : "all");
}

static void add_everything(struct buffer *out, const struct metrics *metrics, bool running)
{
	add_heading(out, "faults_total", "counter", "Page faults.");
	add_each_set(out, &metrics->sets, add_counters);
	if (metrics->trace->info.flags & TRACE_DURATIONS) {
		add_heading(out, "stall_seconds", "histogram",
			    "Time from a page fault's entry to its completion.");
		add_each_set(out, &metrics->sets, add_histogram);
	}
	add_own_figures(out, metrics, running);
}

/* The exporter never sees half of the file. With no `text`, this only tests that it could. */
static struct error *replace_file(const struct metrics *metrics, const struct buffer *text)
{
	struct stream *stream;

	TRY(pipeline_create_output(metrics->options, metrics->path,
				   (struct output_rules){ .is_public = true, .is_polled = true },
				   &stream));
	if (!text) {
		stream_abandon(stream);
		return NULL;
	}
	buffer_add(&stream->buffer, text->bytes, text->size);
	return stream_close(stream);
}

static bool is_standard_output(const struct metrics *metrics)
{
	return text_equal(metrics->path, "-");
}

static struct error *write_out(const struct metrics *metrics, bool running)
{
	AUTO_BUFFER text = { 0 };

	add_everything(&text, metrics, running);
	if (!is_standard_output(metrics))
		return replace_file(metrics, &text);
	return running ? NULL
		       : file_write_all(STDOUT_FILENO, "standard output", text.bytes, text.size);
}

static struct error *tick(struct sink *sink, uint64_t now_ns)
{
	struct metrics *metrics = CONTAINER_OF(sink, struct metrics, sink);

	if (now_ns < metrics->counts_sink.due_ns)
		return NULL;
	metrics->counts_sink.due_ns = now_ns + metrics->counts_sink.interval_ns;
	if (!is_standard_output(metrics))
		label_sets_expire(&metrics->sets, now_ns, metrics->idle_ns);

	/* A full disk may pass, and the counts are kept meanwhile. */
	struct error *error = write_out(metrics, true);

	if (error) {
		metrics->failed_writes++;
		remark(&metrics->trace->remarks, REMARK_WARNING,
		       "%s\ncounting goes on, and the next write will be tried", error->message);
	}
	error_free(error);
	return NULL;
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	CONTAINER_OF(sink, struct metrics, sink)->loss_events += notice->type == NOTICE_LOSS;
	return NULL;
}

static struct error *finish(struct sink *sink)
{
	return write_out(CONTAINER_OF(sink, struct metrics, sink), false);
}

static void add_counts(struct counts_sink *sink, const struct process_counts *process)
{
	label_sets_add(&CONTAINER_OF(sink, struct metrics, counts_sink)->sets, process);
}

struct error *metrics_init(struct metrics *metrics)
{
	metrics->sink = (struct sink){ .notice = take_notice, .tick = tick, .finish = finish };
	metrics->counts_sink.add = add_counts;
	return is_standard_output(metrics) ? NULL : replace_file(metrics, NULL);
}

void metrics_free(struct metrics *metrics)
{
	label_sets_free(&metrics->sets);
}
