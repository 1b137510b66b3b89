#include "cli/command.h"
#include "cmd/trace/thread_stats.h"
#include "render/cause_text.h"
#include "render/coverage.h"
#include "render/lines.h"
#include "render/rows.h"

#include <signal.h>

enum format { FORMAT_TEXT, FORMAT_JSONL, FORMAT_CSV };

struct settings {
	struct options options;
	struct line_style style;
	bool syscalls;
	bool summary;
	bool summary_only;
};

enum trace_flag {
	FLAG_FAULTS,
	FLAG_SYSCALLS,
	FLAG_NO_SYSCALLS,
	FLAG_EVENTS,
	FLAG_SUMMARY,
	FLAG_WITH_SUMMARY,
	FLAG_COMM,
	FLAG_NO_COMM
};

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_FAULTS, "-F --pf", "all|maj|min", "which faults to show (all)" },
	{ TIME_IN(options.needs.min_duration_ns), "--duration", "MS",
	  "show only what took at least this long" },
	{ SETS(style.why), "--why", NULL, "show why a fault was slow (the default on a terminal)" },
	{ SETS(style.callers), "--callers", NULL,
	  "show your own function and line (the default on a terminal)" },
	{ FLAG_SYSCALLS, "--syscalls", NULL, "show syscalls between the faults (root)" },
	{ FLAG_NO_SYSCALLS, "--no-syscalls", NULL, "don't (the default)" },
	{ FLAG_EVENTS, "-e --expr --event", "SYSCALLS",
	  "show these syscalls, such as mmap,munmap" },
	{ FLAG_SUMMARY, "-s --summary", NULL, "show only statistics for each thread" },
	{ FLAG_WITH_SUMMARY, "-S --with-summary", NULL, "show the lines, then those statistics" },
	{ SETS(style.absolute_time), "-T --time", NULL,
	  "show the clock's time, not time since the start" },
	{ FLAG_COMM, "--comm", NULL, "show threads' names (the default)" },
	{ FLAG_NO_COMM, "--no-comm", NULL, "show only their ids" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	static const enum fault_type types[] = { FAULT_UNKNOWN, FAULT_MAJOR, FAULT_MINOR };
	struct settings *settings = context;
	struct needs *needs = &settings->options.needs;
	int index;

	switch ((enum trace_flag)id) {
	case FLAG_FAULTS:
		TRY(flags_choose(value, "all|maj|min", &index));
		needs->only_type = types[index];
		break;
	case FLAG_SYSCALLS:
	case FLAG_NO_SYSCALLS:
		settings->syscalls = id == FLAG_SYSCALLS;
		break;
	case FLAG_EVENTS:
		settings->syscalls = true;
		needs->syscall_names = value;
		break;
	case FLAG_SUMMARY:
	case FLAG_WITH_SUMMARY:
		settings->summary = true;
		settings->summary_only = id == FLAG_SUMMARY;
		break;
	case FLAG_COMM:
	case FLAG_NO_COMM:
		settings->style.no_comm = id == FLAG_NO_COMM;
		break;
	}
	return NULL;
}

static struct sink *create_sink(struct settings *settings, enum format format, struct trace *trace,
				struct stream *output)
{
	struct sink *summary =
		settings->summary ? thread_summary_create(trace, output, format == FORMAT_JSONL)
				  : NULL;
	struct sink *rows;

	settings->style.colour = output->colour;
	settings->style.why |= output->is_terminal;
	settings->style.full_paths = settings->options.full_paths;
	if (format == FORMAT_JSONL)
		rows = row_sink_create(
			trace, output,
			ROWS_TOTALS | (settings->summary_only ? 0 : ROWS_FAULTS | ROWS_NOTICES));
	else if (format == FORMAT_CSV)
		rows = row_sink_create(trace, output, ROWS_CSV | ROWS_FAULTS);
	else if (settings->summary_only)
		return summary;
	else
		rows = line_sink_create(trace, output, &settings->style);
	return summary ? sink_both(summary, rows) : rows;
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	int format;

	TRY(options_settle_input(options, NULL));
	TRY(options_format(options, "text|jsonl|csv", &format));
	if (format == FORMAT_CSV && (settings->summary || settings->syscalls))
		return error_remedy(
			error_new("CSV rows are faults, so they can't hold syscalls or a summary"),
			"use --format jsonl, or: pgflt report --by tid --format csv");
	options->fields.shown = format == FORMAT_TEXT ? LINE_FIELDS : ALL_FIELDS;
	settings->style.callers |= !settings->summary_only && pipeline_output_is_terminal(options);
	options->fields.shown |= settings->style.callers ? FIELD_BIT(CALLER) : 0;
	options->needs.wanted |= settings->syscalls ? NEED_SYSCALLS : 0U;
	TRY(pipeline_open(pipeline, options));
	pipeline->trace->may_forget = true;
	TRY(pipeline_open_output(pipeline, format != FORMAT_TEXT));
	if (settings->style.why)
		cause_remark_if_unsought(pipeline->trace);
	TRY(pipeline_run(pipeline, create_sink(settings, (enum format)format, pipeline->trace,
					       pipeline->output)));

	bool attached_or_interrupted =
		options->target.kind != TARGET_COMMAND || pipeline->exit_status == 128 + SIGINT;

	if (attached_or_interrupted && !settings->summary) {
		AUTO_FREE char *headline = coverage_headline(pipeline->trace);

		remark(&pipeline->trace->remarks, REMARK_NOTE, "%s", headline);
	}
	return NULL;
}

const struct command trace_command = {
	.name = "trace",
	.summary = "Show each page fault as it happens",
	.usage = "[OPTIONS] [--format text|jsonl|csv] [-- COMMAND...]",
	.examples = "  pgflt trace -- python3 -c pass\n"
		    "  pgflt trace -p 4121 --duration 1 --why -g\n"
		    "  pgflt trace -s -- make\n"
		    "  pgflt trace --filter 'region == [heap]' --format jsonl -o faults.jsonl -- "
		    "./server\n",
	COMMAND_CODE(flags, apply, run),
};
