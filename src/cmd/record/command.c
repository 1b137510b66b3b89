#include "cli/command.h"
#include "base/text.h"
#include "cli/extensions.h"
#include "cmd/record/status_line.h"
#include "format/recording/recording.h"
#include "linux/coresight_sinks.h"
#include "render/coverage.h"

enum { MAX_COMPRESSION_LEVEL = 22 };

struct settings {
	struct options options;
	struct recording_options recording;
	unsigned types; /* A bit for each fault type that -e named, FAULT_UNKNOWN meaning all, */
	unsigned modes; /* and for each mode. */
	bool all_user;
	bool all_kernel;
	bool has_clock;
};

enum record_flag { FLAG_EVENT, FLAG_LEVEL, FLAG_SYSCALLS, FLAG_FREQUENCY, FLAG_CLOCK };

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
		progress->faults == totals_faults(&trace->totals)
			? string_copy("them")
			: string_format("%s of them", show_count(progress->faults).text);

	remark(&trace->remarks, REMARK_NOTE, "%s; saved %s to %s (%s)", headline, kept,
	       text_equal(path, "-") ? "standard output" : path, show_size(progress->bytes).text);
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	const char *path = options->output = options->output ?: "pgflt.data";
	struct recording_progress progress = { 0 };
	struct sink *sink;

	TRY(extension_choose(path, "", &(int){ 0 }));
	TRY(settle_events(settings));
	TRY(options_settle_input(options, NULL));
	if (settings->has_clock && !options->is_live)
		return error_remedy(
			error_new("-k: a saved input keeps the clock that it was made by"),
			"leave it out");
	/* Every observation that a later reading may want. Conclusions are drawn then, not now. */
	options->needs.wanted |= NEED_CGROUP | NEED_MEMORY | NEED_MAPPINGS | NEED_RELEASE_CALLERS |
				 (options->is_live ? 0U : NEED_SYSCALLS);
	options->target.command_output_to_stderr =
		text_equal(path, "-") || text_equal(path, "/dev/stdout");
	TRY(pipeline_open(pipeline, options));

	struct trace *trace = pipeline->trace;

	TRY(check_mode_is_seen(settings, trace));
	TRY(pipeline_create_output(options, path, (struct output_rules){ .keeps_old = true },
				   &pipeline->output));
	if (pipeline->output->is_terminal)
		return error_remedy(
			error_new("will not write a recording to a terminal"),
			"pipe it on, as in: pgflt record -o - -- ls | pgflt report -i -");

	struct error *error = recording_sink_create(trace, pipeline->output, &settings->recording,
						    &progress, &sink);

	if (!error && !options->quiet)
		sink = sink_both(sink, status_line_create(trace, &progress.bytes));
	error = error ?: pipeline_run(pipeline, sink);
	if (error && progress.faults && options->is_live)
		error = error_remedy(error, "the %s faults that were saved before that still open",
				     show_count(progress.faults).text);
	TRY(error);
	say_totals(trace, path, &progress);
	return NULL;
}

const struct command record_command = {
	.name = "record",
	.summary = "Save page faults to a file, to look at later or elsewhere",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.examples = "  pgflt record -g -- ./server --warm-up\n"
		    "  pgflt record -p 4121 --for 30s -o server.data\n"
		    "  pgflt record -e major-faults -a --for 10m\n"
		    "  ssh db1 pgflt record -a --for 10s -o - | pgflt report -i -\n",
	.without = OPTIONS_OUTPUT,
	.advice = advice,
	COMMAND_CODE(flags, apply, run),
};
