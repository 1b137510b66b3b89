#include "cmd/metrics/metrics.h"

#include "base/file.h"
#include "base/text.h"
#include "render/caveats.h"

#include <inttypes.h>
#include <libgen.h>

/* A cgroup's path begins with a slash, so no real set has these. */
static const char other_labels[] = "cgroup=\"other\",command=\"other\"";

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_format(out, "# HELP pgflt_%s %s\n# TYPE pgflt_%s %s\n", name, help, name, type);
}

/* A series, up to its value. `labels` and `last_label` may be empty. */
static void add_series(struct buffer *out, const struct metrics *metrics, const char *name,
		       const char *labels, const char *last_label)
{
	const char *parts[] = { metrics->file_label ?: "", labels, last_label };
	size_t written = 0;

	buffer_format(out, "pgflt_%s", name);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (*parts[i])
			buffer_format(out, "%c%s", written++ ? ',' : '{', parts[i]);
	buffer_text(out, written ? "} " : " ");
}

static void add_count(struct buffer *out, uint64_t count)
{
	buffer_format(out, "%" PRIu64 "\n", count);
}

static void add_figure(struct buffer *out, const struct metrics *metrics, const char *name,
		       const char *help, uint64_t value)
{
	if (value == UNMEASURED)
		return;
	add_heading(out, name, text_ends(name, "_total") ? "counter" : "gauge", help);
	add_series(out, metrics, name, "", "");
	add_count(out, value);
}

static void add_seconds(struct buffer *out, uint64_t ns)
{
	buffer_format(out, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
	while (out->bytes[out->size - 1] == '0')
		out->size--;
	out->size -= out->bytes[out->size - 1] == '.';
}

/* A zero lets rate() see the first major fault. A saved input may have no grounds for one. */
static bool shows_zero(const struct metrics *metrics, enum fault_type type)
{
	const struct trace *trace = metrics->trace;

	return (type == FAULT_MINOR || type == FAULT_MAJOR) &&
	       (metrics->options->is_live || (!trace_lacks(trace, GAP_FILTERED) &&
					      caveats_type_count(trace, type) != UNMEASURED));
}

static void add_counters(struct buffer *out, const struct metrics *metrics, const char *labels,
			 const struct label_set *set)
{
	const struct fault_counts *counts = &set->counts;

	for (enum fault_type type = 0; type < FAULT_TYPES; type++) {
		AUTO_FREE char *label = string_format("type=\"%s\"", fault_type_names[type]);

		if (!counts->by_type[type] && !shows_zero(metrics, type))
			continue;
		add_series(out, metrics, "faults_total", labels, label);
		add_count(out, counts->by_type[type]);
	}
}

static void add_histogram(struct buffer *out, const struct metrics *metrics, const char *labels,
			  const struct label_set *set)
{
	const struct fault_counts *counts = &set->counts;
	AUTO_BUFFER bound = { 0 };
	uint64_t so_far = 0;

	for (size_t bucket = 0; bucket < STALL_BUCKETS; bucket++) {
		so_far += counts->timed[bucket];
		bound.size = 0;
		buffer_text(&bound, "le=\"");
		if (bucket < STALL_BUCKETS - 1)
			add_seconds(&bound, stall_bounds_ns[bucket]);
		else
			buffer_text(&bound, "+Inf");
		buffer_char(&bound, '"');
		add_series(out, metrics, "stall_seconds_bucket", labels, buffer_string(&bound));
		add_count(out, so_far);
	}
	add_series(out, metrics, "stall_seconds_sum", labels, "");
	add_seconds(out, counts->stall_ns);
	buffer_char(out, '\n');
	add_series(out, metrics, "stall_seconds_count", labels, "");
	add_count(out, so_far);
}

/* No zeros: a cause that was never seen may be one that this user or this kernel can't show. */
static void add_causes(struct buffer *out, const struct metrics *metrics, const char *labels,
		       const struct label_set *set)
{
	for (enum cause cause = CAUSE_UNKNOWN; cause < CAUSES; cause++) {
		if (!set->cause_ns[cause])
			continue;

		AUTO_FREE char *label = string_format("cause=\"%s\"", cause_names[cause]);

		add_series(out, metrics, "cause_stall_seconds_total", labels, label);
		add_seconds(out, set->cause_ns[cause]);
		buffer_char(out, '\n');
	}
}

static void add_each_set(struct buffer *out, const struct metrics *metrics,
			 void (*add)(struct buffer *, const struct metrics *, const char *,
				     const struct label_set *))
{
	const struct label_sets *sets = &metrics->sets;

	for (size_t i = 0; i < sets->sets.count; i++)
		add(out, metrics, strings_get(&sets->labels, (string_id)i + 1),
		    &sets->sets.items[i]);
	add(out, metrics, other_labels, &sets->other);
}

static void add_gaps(struct buffer *out, const struct metrics *metrics)
{
	const struct trace *trace = metrics->trace;
	/* Until the end, some losses show only in the totals. */
	uint32_t gaps = gaps_of_output(&trace->gaps) | (trace->totals.lost ? GAP_LOST : 0U);

	add_heading(out, "gap", "gauge", "1 for each way in which the counts are incomplete.");
	for (const struct gap_id *id = gap_ids; id->name; id++) {
		AUTO_FREE char *label = string_format("id=\"%s\"", id->name);

		if (!(gaps & id->gaps))
			continue;
		add_series(out, metrics, "gap", label, "");
		add_count(out, 1);
	}
}

/* The part of an input that is missing may have told of losses. */
static uint64_t losses(const struct trace *trace, uint64_t seen)
{
	return seen || !trace_lacks(trace, GAP_DAMAGED) ? seen : UNMEASURED;
}

static void add_own_figures(struct buffer *out, const struct metrics *metrics, bool running)
{
	const struct trace *trace = metrics->trace;
	const struct label_sets *sets = &metrics->sets;
	AUTO_BUFFER labels = { 0 };

	add_figure(out, metrics, "counted_faults_total",
		   "Faults under any label set, past or present.", fault_counts_total(&sets->all));
	add_figure(out, metrics, "lost_faults_total",
		   "Faults that happened but could not be counted.",
		   losses(trace, trace->totals.lost));
	add_figure(out, metrics, "loss_events_total", "Times that a ring overflowed.",
		   losses(trace, metrics->loss_events));
	add_figure(out, metrics, "label_sets", "Label sets in use, besides other.",
		   sets->sets.count);
	add_figure(out, metrics, "label_sets_limit", "How many there may be.", sets->limit);
	add_figure(out, metrics, "label_sets_expired_total", "Label sets dropped for being idle.",
		   sets->expired);
	add_figure(out, metrics, "failed_writes_total", "Rewrites of this file that failed.",
		   metrics->failed_writes);
	add_figure(out, metrics, "sample_period",
		   "One fault in this many is measured, and counts as many.",
		   trace->info.period ?: UNMEASURED);
	add_figure(out, metrics, "running", "0 in the last write.", running);
	add_figure(out, metrics, "last_write_timestamp_seconds", "When this file was written.",
		   clock_ns(CLOCK_REALTIME) / NS_PER_S);
	add_gaps(out, metrics);
	add_heading(out, "info", "gauge", "What is traced, and how.");
	buffer_text(&labels, "version=\"" PGFLT_VERSION "\",");
	label_append(&labels, "engine", trace_string(trace, trace->info.engine) ?: "");
	add_series(out, metrics, "info", buffer_string(&labels),
		   trace_lacks(trace, GAP_USER_ONLY) ? "modes=\"user\"" : "modes=\"all\"");
	add_count(out, 1);
}

static void add_everything(struct buffer *out, const struct metrics *metrics, bool running)
{
	add_heading(out, "faults_total", "counter", "Page faults.");
	add_each_set(out, metrics, add_counters);
	if (metrics->trace->info.flags & TRACE_DURATIONS) {
		add_heading(
			out, "stall_seconds", "histogram",
			"Time that a page fault held its thread, with any throttling after it.");
		add_each_set(out, metrics, add_histogram);
	}
	if (metrics->trace->info.flags & TRACE_CAUSES) {
		add_heading(out, "cause_stall_seconds_total", "counter",
			    "Stall of the faults of 50 us or more, by what took most of each.");
		add_each_set(out, metrics, add_causes);
	}
	add_own_figures(out, metrics, running);
}

/* A draft that is held open between writes keeps a second writer off the file. */
static struct error *open_draft(const struct metrics *metrics, struct stream **stream)
{
	return pipeline_create_output(metrics->options, metrics->path,
				      (struct output_rules){ .is_public = true, .is_polled = true },
				      stream);
}

/* The exporter never sees half of the file. The draft is new, so it has the file's present mode. */
static struct error *replace_file(struct metrics *metrics, const struct buffer *text)
{
	struct stream *stream = NULL;

	stream_abandon(metrics->claim);
	metrics->claim = NULL;
	TRY(open_draft(metrics, &stream));
	buffer_add(&stream->buffer, text->bytes, text->size);
	return stream_close(stream) ?: open_draft(metrics, &metrics->claim);
}

static bool is_standard_output(const struct metrics *metrics)
{
	return text_equal(metrics->path, "-") || text_equal(metrics->path, "/dev/stdout");
}

static struct error *write_out(struct metrics *metrics, bool running)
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

/* The same however -o spells it, and NULL for a pipe or a terminal. The caller frees it. */
static char *whole_path(const struct metrics *metrics)
{
	struct stat status;

	if (is_standard_output(metrics))
		return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode)
			       ? realpath("/dev/stdout", NULL)
			       : NULL;

	AUTO_FREE char *copy = string_copy(metrics->path);
	AUTO_FREE char *folder = realpath(dirname(copy), NULL);

	if (!folder)
		return string_copy(metrics->path);
	return string_format("%s/%s", folder[1] ? folder : "", text_basename(metrics->path));
}

/* The exporter pools all files, and of two series with the same labels it serves only one. */
static char *label_of_file(const struct metrics *metrics)
{
	AUTO_FREE char *path = whole_path(metrics);
	struct buffer label = { 0 };

	if (!path)
		return NULL;
	label_append(&label, "textfile", path);
	return buffer_string(&label);
}

struct error *metrics_init(struct metrics *metrics)
{
	metrics->sink = (struct sink){ .notice = take_notice, .tick = tick, .finish = finish };
	metrics->counts_sink.add = add_counts;
	metrics->file_label = label_of_file(metrics);
	return is_standard_output(metrics) ? NULL : open_draft(metrics, &metrics->claim);
}

void metrics_free(struct metrics *metrics)
{
	stream_abandon(metrics->claim);
	label_sets_free(&metrics->sets);
	free(metrics->file_label);
}
