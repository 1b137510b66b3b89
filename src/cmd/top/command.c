#include "cli/command.h"
#include "base/text.h"
#include "cmd/top/top.h"
#include "render/cause_text.h"
#include "render/coverage.h"
#include "render/terminal.h"

enum { DEFAULT_TEXT_ROWS = 20 };
enum format { FORMAT_TEXT, FORMAT_JSONL };

struct settings {
	struct options options;
	bool batch;
	bool why;
	int kind;
	int order;
	uint64_t interval_ns;
	uint64_t frames;
	uint64_t rows;
};

enum top_flag { FLAG_KIND, FLAG_INTERVAL, FLAG_FRAMES, FLAG_ORDER, FLAG_ROWS };

static const char orders[] = "faults|major|stall|pid|command";

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ SETS(batch), "-b --batch", NULL, "print each interval, for a log, and draw no screen" },
	{ SETS(why), "--why", NULL, "print each row's main cause of stall, as the screen does" },
	{ FLAG_KIND, "--by", "WHAT", "what a row is: pid (the default), comm or cgroup" },
	{ FLAG_INTERVAL, "-d --interval", "TIME", "the time between frames (1s)" },
	{ FLAG_FRAMES, "-n --frames", "N", "stop after this many" },
	{ FLAG_ORDER, "--order", "FIGURE", "faults (the default), major, stall, pid or command" },
	{ FLAG_ROWS, "--top", "N", "print this many rows a frame (20; all in JSON)" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch ((enum top_flag)id) {
	case FLAG_KIND:
		return flags_choose(text_equal(value, "command") ? "comm" : value,
				    "pid|comm|cgroup", &settings->kind);
	case FLAG_INTERVAL:
		return options_parse_interval(value, &settings->interval_ns);
	case FLAG_FRAMES:
		return parse_count(value, 1, UINT64_MAX, &settings->frames);
	case FLAG_ORDER:
		return flags_choose(text_equal(value, "stall_ns") ? "stall" : value, orders,
				    &settings->order);
	case FLAG_ROWS:
		return parse_count(value, 1, INT32_MAX, &settings->rows);
	}
	return NULL;
}

static bool wants_screen(const struct settings *settings, enum format format)
{
	const struct options *options = &settings->options;

	return !settings->batch && format == FORMAT_TEXT && options->is_live && !options->output &&
	       isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       !text_equal(getenv("TERM") ?: "dumb", "dumb");
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	CLEANUP(top_free) struct top top;
	struct sink *sink;
	int format;

	top_init(&top, settings->interval_ns ?: NS_PER_S, (enum row_kind)settings->kind);
	top.order = (enum rate_order)settings->order;
	top.frames_left = settings->frames ?: UINT64_MAX;
	if (top.order == ORDER_PID && settings->kind != ROWS_BY_PID)
		return error_remedy(error_new("rows by %s have no pid to be ordered by",
					      row_kind_names[settings->kind]),
				    "--order command sorts them by name");
	TRY(options_settle_counts(options, &top.counts_sink));
	TRY(options_format(options, "text|jsonl", &format));

	bool on_screen = wants_screen(settings, (enum format)format);
	struct error *no_screen = on_screen ? terminal_check() : NULL;

	if (no_screen)
		return error_remedy(no_screen, "or use --batch");
	if (on_screen)
		top_ready_for_screen(&top);
	/* Some kernels mix up the samples of two tracers, so Enter mustn't start a second. */
	options->capture.faults_on_perf = on_screen;
	options->fields.shown |= on_screen ? CALLER_FIELDS : 0;
	options->capture.may_poll_proc = true;
	if (on_screen && options->target.command) {
		TRY(held_output_open(&top.held, options_owner(options)));
		options->target.terminal_stand_in = top.held.pipe[1];
	}
	TRY(pipeline_open(pipeline, options));
	top.trace = pipeline->trace;
	top.trace->may_forget = true;
	top.why = settings->why || on_screen;
	if (settings->why)
		cause_remark_if_unsought(top.trace);
	if (on_screen) {
		sink = top_screen_create(&top, pipeline->live.delivers_faults,
					 options->target.command);
	} else {
		TRY(pipeline_open_output(pipeline, format == FORMAT_JSONL));
		sink = top_batch_create(&top, pipeline->output, format == FORMAT_JSONL,
					(size_t)settings->rows
						?: format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS
									 : 0);
	}
	TRY(pipeline_run(pipeline, sink));
	if (settings->kind == ROWS_BY_CGROUP && top.counted && !top.knows_a_cgroup)
		remark(&pipeline->trace->remarks, REMARK_WARNING,
		       "no fault's cgroup is known, so all are in one row\n%s",
		       options->is_live ? "that takes Linux 5.7, and a mounted cgroup hierarchy"
					: "record with pgflt, or with: perf record --all-cgroups");
	if (on_screen) {
		AUTO_FREE char *headline = coverage_headline(pipeline->trace);

		remark(&pipeline->trace->remarks, REMARK_NOTE, "%s", headline);
	}
	return NULL;
}

const struct command top_command = {
	.name = "top",
	.summary = "Show which processes are faulting now",
	.usage = "[OPTIONS] [--batch] [--format text|jsonl] [-- COMMAND...]",
	.examples = "  sudo pgflt top\n"
		    "  sudo pgflt top -G system.slice --order stall\n"
		    "  sudo pgflt top --by comm -p 4121 --descendants\n"
		    "  pgflt top --batch --interval 10s -p 4121 >>faults.log\n",
	COMMAND_CODE(flags, apply, run),
};
