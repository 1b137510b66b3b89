#include "cli/command.h"
#include "base/text.h"
#include "cli/extensions.h"
#include "cmd/record/flight.h"
#include "cmd/record/status_line.h"
#include "cmd/record/switcher.h"
#include "format/recording/recording.h"
#include "linux/coresight_sinks.h"
#include "live/session/signals.h"
#include "render/coverage.h"

#include <ctype.h>

/* At three to six bytes a fault, this is ten seconds or more of a million faults a second. */
#define DEFAULT_WINDOW_BYTES (64 * MIB)
#define LEAST_WINDOW_BYTES (64 * KIB)
#define LARGEST_WINDOW_BYTES (SIZE_MAX / 8)
#define SHORTEST_PIECE_NS (50 * NS_PER_MS)

enum { MAX_COMPRESSION_LEVEL = 22, HOURS_PER_DAY = 24 };

struct settings {
	struct options options;
	struct recording_options recording;
	struct flight_options flight;
	const char *trigger;
	uint64_t piece_ns;
	uint64_t most_files;
	unsigned types; /* A bit for each fault type that -e named, FAULT_UNKNOWN meaning all, */
	unsigned modes; /* and for each mode. */
	bool all_user;
	bool all_kernel;
	bool has_clock;
};

enum record_flag {
	FLAG_EVENT,
	FLAG_LEVEL,
	FLAG_SYSCALLS,
	FLAG_FREQUENCY,
	FLAG_CLOCK,
	FLAG_TRIGGER,
	FLAG_SWITCH,
	FLAG_MAX_FILES,
	FLAG_MAX_SIZE,
};

/* Else it is the command, or another flag. */
static bool is_switch_value(const void *settings, const char *word)
{
	return isdigit((uint8_t)*word) || text_equal(word, "signal");
}

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ TEXT_IN(options.output), "-o --output", "FILE",
	  "where to save (pgflt.data); - is standard output" },
	{ FLAG_EVENT, "-e --event", "EVENT",
	  "faults (the default), minor-faults or major-faults; :u and :k choose a mode" },
	{ SETS(all_user), "--all-user", NULL, "save only faults in user mode, as :u does" },
	{ SETS(all_kernel), "--all-kernel", NULL,
	  "save only faults in kernel mode, as :k does (root)" },
	{ FLAG_CLOCK, "-k --clockid", "CLOCK", "perf's; times are always by the clock monotonic" },
	{ TIME_IN(options.needs.min_duration_ns), "--duration", "MS",
	  "save only what took at least this long" },
	{ FLAG_SYSCALLS, "--syscalls", NULL, "save syscalls too (root)" },
	{ SETS(options.target.no_inherit), "--per-thread", NULL,
	  "as with perf, implies --no-inherit" },
	{ FLAG_LEVEL, "--compression-level", "N", "zstd's level, from 1 (the default) to 22" },
	{ SPAN_IN(flight.keep_ns), "--keep", "TIME",
	  "hold only the last TIME, and write it to FILE.TIMESTAMP on SIGUSR2" },
	{ FLAG_TRIGGER, "--trigger", "EXPR",
	  "with --keep, write it too when a fault passes this filter" },
	{ FLAG_SWITCH, "--switch-output", "[SIZE|TIME|signal]",
	  "save in pieces, FILE.TIMESTAMP: every 100M or 1h, say, or on SIGUSR2", is_switch_value },
	{ FLAG_MAX_FILES, "--switch-max-files", "N",
	  "delete all but this run's last N pieces or dumps" },
	{ FLAG_MAX_SIZE, "--max-size", "SIZE",
	  "stop when a file is this large; with --keep, hold no more (64M)" },
	{ IGNORED, "-d --data -z -T --timestamp -P --period --sample-cpu --data-page-size", NULL,
	  "perf's, for what is always done" },
	{ IGNORED, "--all-cgroups --buildid-all --buildid-mmap --timestamp-boundary", NULL,
	  "perf's, for what needs no flag here" },
	{ IGNORED, "-N --no-buildid-cache -B --no-buildid --no-bpf-event", NULL,
	  "perf's, for what is never needed" },
	{ FLAG_FREQUENCY, "-F --freq", "HZ", "perf's, and refused: use -c" },
	{ 0 },
};

static const struct flag_advice advice[] = {
	{ "-i", "use --no-inherit" },
	{ "-s --stat", "use report --by tid on the recording" },
	{ "-W --weight", "give nothing: each fault's duration is saved" },
	{ "--user-callchains", "use -g: only a fault in kernel mode has kernel frames" },
	{ "--kernel-callchains",
	  "use -g --all-kernel, or for the calls within a fault: pgflt path" },
	{ "-R --raw-samples -I --intr-regs --user-regs --phys-data --code-page-size -b -j",
	  "record with perf itself; pgflt reads its file with -i" },
	{ 0 },
};

static struct error *add_event(struct settings *settings, char *event)
{
	static const enum fault_type types[] = { FAULT_UNKNOWN, FAULT_UNKNOWN, FAULT_MINOR,
						 FAULT_MAJOR };
	const char *name = strsep(&event, ":");
	const char *modifiers = event ?: "";
	unsigned modes = (strchr(modifiers, 'u') ? 1U << MODE_USER : 0) |
			 (strchr(modifiers, 'k') ? 1U << MODE_KERNEL : 0);
	int index;

	TRY(flags_choose(name, "faults|page-faults|minor-faults|major-faults", &index));
	/* perf's p asks for a precise ip, which these events always have. */
	if (modifiers[strspn(modifiers, "ukpP")])
		return error_new("'%s' has a modifier other than u, k and p", modifiers);
	modes = modes ?: 1U << MODE_USER | 1U << MODE_KERNEL;
	if (settings->modes && settings->modes != modes)
		return error_remedy(error_new("the events ask for different modes"),
				    "give them all the same one, or use --filter");
	settings->types |= 1U << types[index];
	settings->modes = modes;
	return NULL;
}

static struct error *refuse_coresight(const char *event)
{
	AUTO_FREE char *command = coresight_capture_command(event);

	return error_remedy(
		error_new("pgflt decodes CoreSight trace, but leaves capturing it to perf"),
		"capture with: %s\n"
		"then:         sudo pgflt path -i perf.data\n"
		"or, with no CoreSight at all: sudo pgflt path -t TID",
		command);
}

static struct error *add_events(struct settings *settings, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);

	if (strstr(list, "cs_etm") || strstr(list, "cs-etm"))
		return refuse_coresight(list);
	for (char *rest = copy; rest;)
		TRY(add_event(settings, strsep(&rest, ",")));
	return NULL;
}

static struct error *check_clock(const char *name)
{
	AUTO_FREE char *lower = text_lower_case(name);
	const char *clock = lower + (text_starts(lower, "clock_") ? strlen("clock_") : 0);

	if (text_matches_any("monotonic,mono,1", clock))
		return NULL;
	if (!text_matches_any("monotonic_raw,raw,realtime,real,boottime,boot,tai,[0-9],1[01]",
			      clock))
		return error_remedy(error_new("there is no clock '%s'", name),
				    "pgflt records by the clock monotonic");
	return error_remedy(
		error_new("pgflt can't record by the clock %s: it merges perf's, BPF's and its own "
			  "times, which share only the clock monotonic",
			  name),
		"a recording has the time of day too: see script -F +tod, or export's "
		"wall_time_ns\n"
		"or use perf record -k %s, and read its file with -i",
		name);
}

/* As with perf, m is minutes and M is megabytes. */
static struct error *parse_switch(struct settings *settings, const char *text)
{
	size_t length = strlen(text);
	uint64_t *bytes = &settings->recording.piece_bytes;

	settings->recording.is_in_pieces = true;
	settings->piece_ns = *bytes = 0;
	if (text_equal(text, "signal"))
		return NULL;
	if (!isdigit((uint8_t)*text) || !isalpha((uint8_t)text[length - 1]))
		return error_remedy(error_new("'%s' is no size, time or 'signal'", text),
				    "give it a unit, as in 100M, 30s or 1h");
	if (!text_matches_any("*[smhd],*min", text)) {
		TRY(parse_size(text, bytes));
		return *bytes ? NULL : error_new("the size must be more than zero");
	}

	bool is_in_days = text[length - 1] == 'd';
	AUTO_FREE char *hours = string_format("%.*sh", (int)length - 1, text);

	TRY(parse_time(is_in_days ? hours : text, 0, &settings->piece_ns));
	if (is_in_days)
		settings->piece_ns =
			MIN(settings->piece_ns, UINT64_MAX / HOURS_PER_DAY) * HOURS_PER_DAY;
	return settings->piece_ns < SHORTEST_PIECE_NS ? error_new("the time must be at least 50ms")
						      : NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	uint64_t level;

	switch ((enum record_flag)id) {
	case FLAG_EVENT:
		return add_events(settings, value);
	case FLAG_LEVEL:
		TRY(parse_count(value, 1, MAX_COMPRESSION_LEVEL, &level));
		settings->recording.compression_level = (int)level;
		break;
	case FLAG_SYSCALLS:
		options->needs.wanted |= NEED_SYSCALLS;
		break;
	case FLAG_CLOCK:
		settings->has_clock = true;
		return check_clock(value);
	case FLAG_TRIGGER:
		if (settings->trigger)
			return error_remedy(error_new("there is a trigger already"),
					    "to take either of two, join them with ||");
		settings->trigger = value;
		break;
	case FLAG_SWITCH:
		return parse_switch(settings, value ?: "signal");
	case FLAG_MAX_FILES:
		return parse_count(value, 1, INT32_MAX, &settings->most_files);
	case FLAG_MAX_SIZE:
		return parse_size(value, &settings->recording.max_bytes);
	case FLAG_FREQUENCY:
		return error_remedy(error_new("pgflt doesn't sample by frequency"),
				    "leave it out to save every fault, or keep one in N with -c N");
	}
	return NULL;
}

static struct error *settle_events(struct settings *settings)
{
	struct options *options = &settings->options;

	if (settings->all_user && settings->all_kernel)
		return error_remedy(error_new("--all-user and --all-kernel rule each other out"),
				    "with neither, faults in both modes are saved");
	/* As with perf, these two overrule an event's own modifier. */
	if (settings->all_user || settings->all_kernel)
		settings->modes = 1U << (settings->all_user ? MODE_USER : MODE_KERNEL);
	if (settings->types == 1U << FAULT_MINOR)
		options->needs.only_type = FAULT_MINOR;
	if (settings->types == 1U << FAULT_MAJOR)
		options->needs.only_type = FAULT_MAJOR;
	if (settings->modes == 1U << MODE_USER)
		return options_add_filter(options, "mode == user");
	if (settings->modes != 1U << MODE_KERNEL)
		return NULL;
	options->needs.wanted |= NEED_KERNEL_MODE;
	return options_add_filter(options, "mode == kernel");
}

/* An empty recording would read as a run with no such faults. */
static struct error *check_mode_is_seen(const struct settings *settings, const struct trace *trace)
{
	bool wants_kernel = settings->modes == 1U << MODE_KERNEL;

	if (wants_kernel
		    ? trace_lacks(trace, GAP_USER_ONLY)
		    : settings->modes == 1U << MODE_USER && trace_lacks(trace, GAP_KERNEL_ONLY))
		return error_new("nothing can be saved: faults in %s mode weren't recorded in %s",
				 wants_kernel ? "kernel" : "user", settings->options.input);
	return NULL;
}

static void say_totals(struct trace *trace, const char *path,
		       const struct recording_progress *progress)
{
	AUTO_FREE char *headline = coverage_headline(trace);
	AUTO_FREE char *kept =
		totals_are_counted(&trace->totals)
			? string_format(
				  "%s of them",
				  show_count(progress->faults / MAX(trace->info.period, 1U)).text)
		: progress->faults == totals_faults(&trace->totals)
			? string_copy("them")
			: string_format("%s of them", show_count(progress->faults).text);

	remark(&trace->remarks, REMARK_NOTE, "%s; saved %s to %s (%s)", headline, kept,
	       text_equal(path, "-") ? "standard output" : path, show_size(progress->bytes).text);
}

static bool makes_series(const struct settings *settings)
{
	return settings->flight.keep_ns || settings->recording.is_in_pieces;
}

static struct error *settle_series(struct settings *settings)
{
	struct recording_options *recording = &settings->recording;

	if (settings->trigger && !settings->flight.keep_ns)
		return error_remedy(error_new("--trigger needs --keep"),
				    "say how much to save before the fault, as in --keep 30s");
	if (settings->most_files && !makes_series(settings))
		return error_new("--switch-max-files needs --switch-output or --keep");
	if (!settings->flight.keep_ns)
		return NULL;
	if (recording->is_in_pieces)
		return error_remedy(error_new("--keep and --switch-output rule each other out"),
				    "the first saves only on demand, and the second saves all");
	if (!settings->options.is_live)
		return error_remedy(error_new("--keep works only on a live target"),
				    "to save part of a saved trace, use -D and --for");
	recording->max_bytes =
		MIN(recording->max_bytes ?: DEFAULT_WINDOW_BYTES, LARGEST_WINDOW_BYTES);
	if (recording->max_bytes < LEAST_WINDOW_BYTES)
		return error_new("with --keep, --max-size must be at least 64K");
	if (!settings->trigger)
		return NULL;
	TRY(error_context(filter_parse(settings->trigger, &settings->flight.trigger), "--trigger"));
	settings->options.fields.named |= filter_fields(settings->flight.trigger);
	/* For the news of a dump; but not where that would stop the kernel from choosing faults. */
	if (!settings->options.needs.min_duration_ns && !settings->options.needs.only_type)
		settings->options.fields.shown |= FIELD_BIT(CAUSE);
	return NULL;
}

/* What these say of the whole trace couldn't be shared out among its parts. */
static struct error *check_divisible(const struct settings *settings, const struct trace *trace)
{
	const struct options *options = &settings->options;

	if (options->target.cold || options->target.every_page ||
	    trace->info.flags & (TRACE_COLD | TRACE_EVERY_PAGE))
		return error_remedy(
			error_new("a trace with --cold or --every-page can't be saved in parts"),
			"save the whole start in one file");
	if (!options->is_live &&
	    (trace->format != TRACE_RECORDING || trace_lacks(trace, GAP_FILTERED)))
		return error_remedy(error_new("only a live target or an unfiltered recording can "
					      "be saved in pieces"),
				    "leave out --switch-output");
	if (settings->flight.trigger && !selection_can_pass(settings->flight.trigger, trace))
		return error_remedy(
			error_new("no fault that is saved could pass --trigger"),
			!(trace->info.flags & TRACE_DURATIONS)
				? "this capture measures no durations: leave out --light and -c"
			: options->capture.no_causes &&
					filter_fields(settings->flight.trigger) & CAUSE_FIELDS
				? "leave out --no-causes"
			: trace_lacks(trace, GAP_USER_ONLY)
				? "check it against -e; only root sees kernel mode, "
				  "released_by and the kinds zero, cow-copy and cow-reuse"
				: "check its conditions on type and mode against -e");
	return NULL;
}

static struct error *run_sink(const struct options *options, struct pipeline *pipeline,
			      struct sink *sink, const uint64_t *bytes)
{
	if (!options->quiet)
		sink = sink_both(sink, status_line_create(pipeline->trace, bytes));
	return pipeline_run(pipeline, sink);
}

static struct error *save_on_demand(struct settings *settings, struct pipeline *pipeline,
				    struct output_series *series)
{
	struct trace *trace = pipeline->trace;
	struct flight_progress progress = { 0 };
	struct sink *sink;

	settings->flight.source = pipeline->live.source;
	TRY(flight_create(trace, series, &settings->flight, &settings->recording, &progress,
			  &sink));
	TRY(run_sink(&settings->options, pipeline, sink, &progress.bytes));

	AUTO_FREE char *headline = coverage_headline(trace);
	uint64_t unsaved = progress.unsaved_triggers;

	remark(&trace->remarks, REMARK_NOTE, "%s; wrote %s dump%s%s", headline,
	       show_count(progress.dumps).text, plural(progress.dumps),
	       progress.dumps || progress.failed_dumps ? ""
	       : settings->trigger ? ", as no fault passed the trigger and no SIGUSR2 came"
				   : ", as no SIGUSR2 came");
	if (unsaved)
		remark(&trace->remarks, REMARK_ALERT,
		       "%s fault%s that passed the trigger %s in no dump", show_count(unsaved).text,
		       plural(unsaved), unsaved == 1 ? "is" : "are");
	if (progress.failed_dumps)
		return error_new("%s dump%s could not be written",
				 show_count(progress.failed_dumps).text,
				 plural(progress.failed_dumps));
	return NULL;
}

static struct error *create_file_sink(struct settings *settings, struct pipeline *pipeline,
				      struct recording_progress *progress, struct sink **sink)
{
	const struct options *options = &settings->options;

	TRY(pipeline_create_output(options, options->output,
				   (struct output_rules){ .keeps_old = true }, &pipeline->output));
	if (pipeline->output->is_terminal)
		return error_remedy(
			error_new("will not write a recording to a terminal"),
			"pipe it on, as in: pgflt record -o - -- ls | pgflt report -i -");
	return recording_sink_create(pipeline->trace, pipeline->output, &settings->recording,
				     progress, sink);
}

static struct error *save_all(struct settings *settings, struct pipeline *pipeline,
			      struct output_series *series)
{
	const struct options *options = &settings->options;
	bool is_in_pieces = settings->recording.is_in_pieces;
	struct recording_progress progress = { 0 };
	struct sink *sink = NULL;

	TRY(is_in_pieces ? switcher_create(pipeline->trace, series, settings->piece_ns,
					   &settings->recording, &progress, &sink)
			 : create_file_sink(settings, pipeline, &progress, &sink));

	struct error *error = run_sink(options, pipeline, sink, &progress.bytes);

	if (error && progress.faults && options->is_live && !settings->most_files)
		error = error_remedy(error, "the %s faults that were saved before that still open",
				     show_count(progress.faults).text);
	TRY(error);

	AUTO_FREE char *path =
		string_format("%s%s", options->output, is_in_pieces ? ".TIMESTAMP" : "");

	say_totals(pipeline->trace, path, &progress);
	return NULL;
}

static struct error *record(struct settings *settings, struct pipeline *pipeline)
{
	struct options *options = &settings->options;
	const char *path = options->output = options->output ?: "pgflt.data";
	CLEANUP(output_series_close) struct output_series series = { 0 };

	TRY(extension_choose(path, "", &(int){ 0 }));
	TRY(settle_events(settings));
	TRY(options_settle_input(options, NULL));
	TRY(settle_series(settings));
	if (settings->has_clock && !options->is_live)
		return error_remedy(
			error_new("-k: a saved input keeps the clock that it was made by"),
			"leave it out");
	/* Every observation that a later reading may want. Conclusions are drawn then, not now. */
	options->needs.wanted |= NEED_CGROUP | NEED_MEMORY | NEED_MAPPINGS | NEED_RELEASE_CALLERS |
				 NEED_CALLERS | (options->is_live ? 0U : NEED_SYSCALLS);
	options->target.command_output_to_stderr =
		text_equal(path, "-") || text_equal(path, "/dev/stdout");
	if (makes_series(settings) && options->is_live)
		signals_hear_usr2();
	TRY(pipeline_open(pipeline, options));
	pipeline->trace->may_forget = true;
	pipeline->sink_cannot_wait = settings->flight.keep_ns;
	TRY(check_mode_is_seen(settings, pipeline->trace));
	if (makes_series(settings)) {
		TRY(check_divisible(settings, pipeline->trace));
		TRY(output_series_open(&series, path, options_owner(options),
				       settings->most_files));
	}
	return settings->flight.keep_ns ? save_on_demand(settings, pipeline, &series)
					: save_all(settings, pipeline, &series);
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct error *error = record(settings, pipeline);

	filter_destroy(settings->flight.trigger);
	return error;
}

const struct command record_command = {
	.name = "record",
	.summary = "Save page faults to a file, to look at later or elsewhere",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.examples = "  pgflt record -g -- ./server --warm-up\n"
		    "  pgflt record -p 4121 --for 30s -o server.data\n"
		    "  pgflt record -e major-faults -a --for 10m\n"
		    "  pgflt record -p 4121 --keep 30s --trigger 'duration > 10ms'\n"
		    "  pgflt record -a --switch-output 1h --switch-max-files 24\n"
		    "  ssh db1 pgflt record -a --for 10s -o - | pgflt report -i -\n",
	.without = OPTIONS_OUTPUT,
	.advice = advice,
	COMMAND_CODE(flags, apply, run),
};
