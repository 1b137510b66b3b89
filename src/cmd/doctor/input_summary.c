#include "cmd/doctor/input_summary.h"

#include "base/text.h"
#include "render/coverage.h"
#include "render/values.h"

struct input_summary {
	struct sink sink;
	struct trace *trace;
	struct stream *output;
	bool json;
	uint64_t rows; /* Faults as they were kept, whatever their weights. */
	bool has_addresses;
	bool has_stacks;
};

static struct error *count_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct input_summary *summary = CONTAINER_OF(sink, struct input_summary, sink);

	summary->rows += count;
	for (size_t i = 0; i < count; i++) {
		summary->has_addresses |= !(faults[i].evidence & EVIDENCE_NO_ADDRESS);
		summary->has_stacks |= faults[i].stack != 0;
	}
	return NULL;
}

static uint64_t all_samples(const struct trace *trace)
{
	uint64_t samples = 0;

	VECTOR_EACH(event, &trace->samples.events)
		samples += event->samples;
	return samples;
}

static uint64_t span_ns(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	return trace_lacks(trace, GAP_NO_TIMES) || !info->end_ns || info->end_ns < info->start_ns
		       ? UNMEASURED
		       : info->end_ns - info->start_ns;
}

/* Empty where the input doesn't say. */
static struct shown show_start(const struct trace_info *info)
{
	time_t seconds = (time_t)(info->wall_clock_ns / NS_PER_S);
	struct shown shown = { "" };
	struct tm parts;

	if (seconds && gmtime_r(&seconds, &parts))
		strftime(shown.text, sizeof(shown.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return shown;
}

static void write_json_events(struct buffer *out, const struct trace *trace)
{
	json_array(out, "events");
	VECTOR_EACH(event, &trace->samples.events) {
		buffer_text(out, event == trace->samples.events.items ? "" : ",");
		text_json(out, trace_string(trace, event->name));
	}
	json_end_array(out);
	json_array(out, "event_samples");
	VECTOR_EACH(event, &trace->samples.events) {
		buffer_text(out, event == trace->samples.events.items ? "" : ",");
		buffer_decimal(out, event->samples);
	}
	json_end_array(out);
}

static void write_json(const struct input_summary *summary)
{
	const struct trace *trace = summary->trace;
	const struct trace_info *info = &trace->info;
	struct buffer *out = &summary->output->buffer;
	struct shown start = show_start(info);

	json_begin(out);
	json_text(out, "format", trace_formats[trace->format].name);
	json_text(out, "arch", trace_string(trace, info->arch));
	json_bool(out, "complete", !trace_lacks(trace, GAP_DAMAGED));
	json_number(out, "samples", all_samples(trace));
	json_number(out, "faults", totals_exact_faults(&trace->totals));
	write_json_events(out, trace);
	json_number(out, "unknown_records",
		    trace->format == TRACE_PERF_DATA ? trace->samples.unknown_records : UNMEASURED);
	json_text(out, "host", trace_string(trace, info->host));
	json_text(out, "kernel", trace_string(trace, info->kernel));
	json_text(out, "command", trace_string(trace, info->command));
	json_text(out, "invocation", trace_string(trace, info->invocation));
	json_text(out, "engine", trace_string(trace, info->engine));
	json_text(out, "started", start.text[0] ? start.text : NULL);
	json_number(out, "span_ns", span_ns(trace));
	json_number(out, "page_size", info->page_size ?: UNMEASURED);
	json_number(out, "lost", trace->totals.lost);
	json_bool(out, "addresses", summary->has_addresses);
	json_bool(out, "durations", trace->totals.timed);
	json_bool(out, "stacks", summary->has_stacks);
	json_bool(out, "sampled", trace_lacks(trace, GAP_SAMPLED));
	json_bool(out, "user_only", trace_lacks(trace, GAP_USER_ONLY));
	json_bool(out, "privileged", info->flags & TRACE_PRIVILEGED);
	json_totals(out, "totals", trace);
	json_end(out);
}

static void write_row(struct buffer *out, const char *label, const char *value)
{
	if (!value || !*value)
		return;
	buffer_format(out, "%-12s ", label);
	text_printable(out, value);
	buffer_char(out, '\n');
}

static void write_abilities(const struct input_summary *summary)
{
	const struct trace *trace = summary->trace;
	const struct {
		const char *name;
		bool is_held;
	} parts[] = {
		{ "addresses", summary->has_addresses },
		{ "durations", trace->totals.timed },
		{ summary->has_stacks && trace_lacks(trace, GAP_THINNED_STACKS)
			  ? "call stacks of some faults"
			  : "call stacks",
		  summary->has_stacks },
		{ "kernel-mode faults", !trace_lacks(trace, GAP_USER_ONLY) },
	};
	AUTO_BUFFER held = { 0 };
	AUTO_BUFFER lacked = { 0 };

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		struct buffer *list = parts[i].is_held ? &held : &lacked;

		buffer_format(list, "%s%s", list->size ? ", " : "", parts[i].name);
	}
	write_row(&summary->output->buffer, "holds", buffer_string(&held));
	write_row(&summary->output->buffer, "lacks", buffer_string(&lacked));
}

static void write_text(const struct input_summary *summary)
{
	const struct trace *trace = summary->trace;
	const struct trace_info *info = &trace->info;
	struct buffer *out = &summary->output->buffer;
	AUTO_FREE char *headline = coverage_headline(trace);
	AUTO_FREE char *gaps = gaps_listed(&trace->gaps);

	write_row(out, "format", trace_formats[trace->format].name);
	write_row(out, "complete", trace_lacks(trace, GAP_DAMAGED) ? "no" : "yes");
	write_row(out, "gaps", gaps);
	write_row(out, "host", trace_string(trace, info->host));
	write_row(out, "kernel", trace_string(trace, info->kernel));
	write_row(out, "arch", trace_string(trace, info->arch));
	write_row(out, "command", trace_string(trace, info->command));
	write_row(out, "recorded by", trace_string(trace, info->invocation));
	write_row(out, "recorded as", info->flags & TRACE_PRIVILEGED ? "a privileged user" : NULL);
	write_row(out, "engine", trace_string(trace, info->engine));
	write_row(out, "started", show_start(info).text);
	write_row(out, "lasted",
		  span_ns(trace) == UNMEASURED ? NULL : show_time(span_ns(trace)).text);
	write_row(out, "samples", show_count(all_samples(trace)).text);
	VECTOR_EACH(event, &trace->samples.events) {
		buffer_format(out, "%12s ", show_count(event->samples).text);
		text_printable(out, trace_string(trace, event->name) ?: "?");
		buffer_char(out, '\n');
	}
	if (trace->samples.unknown_records)
		buffer_format(out, "%-12s %s record%s of unknown type\n", "left out",
			      show_count(trace->samples.unknown_records).text,
			      plural(trace->samples.unknown_records));
	write_row(out, "faults", summary->rows ? headline : "none");
	if (summary->rows)
		write_abilities(summary);
}

static struct error *finish(struct sink *sink)
{
	struct input_summary *summary = CONTAINER_OF(sink, struct input_summary, sink);
	struct trace *trace = summary->trace;

	/* An input that lists no events is one of faults alone. */
	if (!trace->samples.events.count)
		VECTOR_PUSH(&trace->samples.events,
			    (struct recorded_event){
				    .name = catalog_add_string(&trace->catalog, "faults"),
				    .is_fault = true,
				    .samples = summary->rows });
	if (summary->json)
		write_json(summary);
	else
		write_text(summary);
	return NULL;
}

struct sink *input_summary_create(struct trace *trace, struct stream *output, bool json)
{
	struct input_summary *summary = NEW(struct input_summary);

	summary->sink =
		(struct sink){ .faults = count_faults, .finish = finish, .destroy = sink_free };
	summary->trace = trace;
	summary->output = output;
	summary->json = json;
	return &summary->sink;
}
