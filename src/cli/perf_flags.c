#include "cli/perf_flags.h"

#include "base/text.h"
#include "cli/value_lists.h"

bool perf_flags_is_cgroup(const void *settings, const char *word)
{
	return *word != '-';
}

static struct error *settle_count_or_comms(const char *value, struct options *options)
{
	if (!value)
		return NULL;

	struct error *error = options_apply(options, "--count", value);

	if (error && options->is_live)
		return error_remedy(error, "to choose threads by name, use --comms");
	if (error) {
		error_free(error);
		return options_choose_names(options, FIELD_COMM, value);
	}
	if (!options->is_live && !options->quiet)
		options->say("", "-c N thins only a live capture, so every fault is read\n"
				 "for a thread whose name is a number, use --comms");
	return NULL;
}

struct error *perf_flags_settle(const struct perf_flags *flags, struct options *options)
{
	if (options->is_live && options->time.text)
		return error_remedy(error_new("--time works only on a saved input"),
				    "to trace part of a run, use -D and --for");
	if (options->is_live && flags->header_only)
		return error_remedy(error_new("--header-only works only on a saved input"),
				    "for this machine, run: pgflt doctor");
	TRY(error_context(settle_count_or_comms(flags->count_or_comms, options), "-c"));
	TRY(error_context(options_choose_names(options, FIELD_COMM, flags->comms), "--comms"));
	TRY(error_context(options_choose_names(options, FIELD_FUNCTION, flags->symbols),
			  "--symbols"));
	return error_context(options_choose_names(options, FIELD_OBJECT, flags->objects), "--dsos");
}

/* What the input doesn't say gets no line. */
static void add_line(struct buffer *out, const char *key, const char *value)
{
	if (!value)
		return;
	buffer_format(out, "# %s : ", key);
	text_printable(out, value);
	buffer_char(out, '\n');
}

static void add_date(struct buffer *out, uint64_t wall_clock_ns)
{
	time_t seconds = (time_t)(wall_clock_ns / NS_PER_S);
	char date[64];
	struct tm parts;

	if (wall_clock_ns && localtime_r(&seconds, &parts) &&
	    strftime(date, sizeof(date), "%a %b %e %H:%M:%S %Y", &parts))
		add_line(out, "captured on   ", date);
}

static void add_sample_times(struct buffer *out, struct time_range times)
{
	struct shown first = show_clock(times.first_ns), last = show_clock(times.last_ns);

	if (!times.last_ns)
		return;
	/* perf gives these two in microseconds. */
	buffer_format(out,
		      "# time of first sample : %.*s\n# time of last sample : %.*s\n"
		      "# sample duration : %10.3f ms\n",
		      (int)strlen(first.text) - 3, first.text, (int)strlen(last.text) - 3,
		      last.text, (double)(times.last_ns - times.first_ns) / (double)NS_PER_MS);
}

struct error *perf_flags_write_header(const struct perf_flags *flags, struct pipeline *pipeline)
{
	const struct trace *trace = pipeline->trace;
	struct buffer *out = &pipeline->output->buffer;

	if (!flags->header && !flags->header_only)
		return NULL;
	if (pipeline_can_find_sample_times(pipeline))
		TRY(pipeline_find_sample_times(pipeline));
	buffer_text(out, "# ========\n");
	add_date(out, trace->info.wall_clock_ns);
	add_line(out, "hostname", trace_string(trace, trace->info.host));
	add_line(out, "os release", trace_string(trace, trace->info.kernel));
	add_line(out, "arch", trace_string(trace, trace->info.arch));
	add_line(out, "cmdline", trace_string(trace, trace->info.invocation));
	VECTOR_EACH(event, &trace->samples.events) {
		AUTO_FREE char *name = string_format("name = %s", trace_string(trace, event->name));

		add_line(out, "event", name);
	}
	add_line(out, "faults chosen by", trace_string(trace, trace->gaps.filter));
	add_sample_times(out, pipeline->sample_times);
	buffer_text(out, "# ========\n#\n");
	return NULL;
}
