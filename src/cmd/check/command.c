#include "cli/command.h"
#include "base/text.h"
#include "cmd/check/bounds.h"
#include "cmd/check/verdict.h"
#include "symbol/unwind/machine.h"

#include <errno.h>
#include <sys/utsname.h>

enum format { FORMAT_TEXT, FORMAT_JSON };

enum { DEFAULT_TOLERANCE_PERCENT = 10, MAX_TOLERANCE_PERCENT = 100000 };

struct settings {
	struct options options;
	struct budget budget;
	struct scope scope;
	const char *baseline;
	double tolerance_percent;
	bool has_tolerance;
	bool traced_only;
	bool is_text;
};

enum check_flag { FLAG_MAX, FLAG_THREAD, FLAG_AFTER, FLAG_TOLERANCE };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_MAX, "--max", "LIMITS", "any of faults=N,major=N,stall=TIME" },
	{ FLAG_THREAD, "--thread", "GLOB", "judge only threads with such a name" },
	{ FLAG_AFTER, "--after", "TIME",
	  "judge from this long after the start, or after the naming" },
	{ SETS(traced_only), "--traced-only", NULL, "leave out faults that raise no event" },
	{ TEXT_IN(baseline), "--baseline", "FILE",
	  "allow the faults and major faults of this recording" },
	{ FLAG_TOLERANCE, "--tolerance", "PERCENT", "and this many more (10%)" },
	{ 0 },
};

static struct error *parse_tolerance(const char *text, double *percent)
{
	size_t length = strspn(text, "0123456789.");
	char *end;

	*percent = strtod(text, &end);
	/* A bare 0.1 could mean a tenth, or a tenth of one percent. */
	if (!length || end != text + length || *percent > MAX_TOLERANCE_PERCENT ||
	    !(text_equal(end + (*end == ' '), "%") || (!*end && *percent == 0)))
		return error_new("'%s' is not a percentage, such as 10%%", text);
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch ((enum check_flag)id) {
	case FLAG_MAX:
		return budget_parse(&settings->budget, value);
	case FLAG_THREAD:
		if (settings->scope.thread)
			return error_remedy(error_new("only one pattern can be given"),
					    "use one that matches all the names, such as 'rt-*'");
		settings->scope.thread = value;
		break;
	case FLAG_AFTER:
		return budget_parse_time(value, &settings->scope.after_ns);
	case FLAG_TOLERANCE:
		settings->has_tolerance = true;
		return parse_tolerance(value, &settings->tolerance_percent);
	}
	return NULL;
}

static struct error *measure(struct pipeline *pipeline, const struct settings *settings,
			     struct usage *usage)
{
	const struct options *options = pipeline->options;
	struct bounds_options bounds = { settings->scope,
					 &options->target,
					 options->is_live,
					 options->selection.filter,
					 options != &settings->options,
					 settings->traced_only,
					 settings->is_text };

	pipeline->sink_explains_totals = true;
	return pipeline_run(pipeline, bounds_sink_create(pipeline->trace, &bounds, usage));
}

/* An id from another run, or a mistyped one, would pass any budget. */
static void doubt_the_ids(const id_list *absent, const char *field, struct usage *usage)
{
	if (absent->count)
		usage_doubt(
			usage,
			"no fault has the %s %d, so that id may be wrong\n"
			"if it should have none, use --thread with a name, or --filter '%s == %d'",
			field, absent->items[0], field, absent->items[0]);
}

static struct error *measure_run(struct pipeline *pipeline, struct settings *settings,
				 struct usage *usage)
{
	struct options *options = &settings->options;
	struct chosen_ids *absent = &options->ids;
	size_t cpus = absent->cpus.count;

	if (!options->selection.listed)
		return measure(pipeline, settings, usage);
	options->selection.awaited = absent;
	TRY(measure(pipeline, settings, usage));
	doubt_the_ids(&absent->pids, "pid", usage);
	doubt_the_ids(&absent->tids, "tid", usage);
	/* In a range of CPUs, some may well be idle. */
	if (absent->cpus.count == cpus)
		doubt_the_ids(&absent->cpus, "cpu", usage);
	return NULL;
}

/* These change how many faults the same work takes, so neither run says what the other may. */
static void doubt_the_likeness(const struct trace *baseline, struct trace *run, struct usage *usage)
{
	uint32_t differing = baseline->info.flags ^ run->info.flags;
	AUTO_FREE char *its = trace_program(baseline);
	AUTO_FREE char *ours = trace_program(run);

	if (differing & TRACE_EVERY_PAGE)
		usage_doubt(usage,
			    "only the %s was made with --every-page, which multiplies faults\n"
			    "give it to both, or to neither",
			    run->info.flags & TRACE_EVERY_PAGE ? "run" : "baseline");
	if (differing & baseline->info.flags & TRACE_COLD)
		usage_doubt(usage,
			    "only the baseline was made with --cold, which adds major faults\n"
			    "give it to both, or to neither");
	if (differing & baseline->info.flags & TRACE_ALLOCATIONS)
		usage_doubt(usage,
			    "only the baseline was made with --allocations, which adds faults\n"
			    "give it to both, or to neither");
	usage->is_void |= differing & (TRACE_EVERY_PAGE | (baseline->info.flags & TRACE_COLD));
	if (its && ours && baseline->info.flags & run->info.flags & TRACE_FROM_EXEC &&
	    !text_equal(text_basename(its), text_basename(ours)))
		remark(&run->remarks, REMARK_WARNING,
		       "the baseline is of another program: %s, not %s", its, ours);
	if (trace_page_size(baseline) != trace_page_size(run))
		remark(&run->remarks, REMARK_WARNING,
		       "the baseline's pages are %s, and this run's %s",
		       show_size(trace_page_size(baseline)).text,
		       show_size(trace_page_size(run)).text);
}

/* Limits come from the baseline's lower bounds, so that they are never too lax. */
static struct error *limit_by_baseline(struct settings *settings, struct trace *run,
				       struct usage *usage, char **sentence)
{
	double percent =
		settings->has_tolerance ? settings->tolerance_percent : DEFAULT_TOLERANCE_PERCENT;
	struct options options = settings->options;
	AUTO_PIPELINE pipeline = { 0 };
	AUTO_USAGE base = { 0 };

	options.input = settings->baseline;
	options.is_live = false;
	options.quiet = true;
	options.selection.awaited = NULL;
	/* -D and --for cut the live run. The baseline is assumed to have been cut when recorded. */
	if (settings->options.is_live)
		options.target = (struct target){ 0 };
	TRY(pipeline_open(&pipeline, &options));
	TRY(measure(&pipeline, settings, &base));

	uint64_t faults = base.bounds[BUDGET_FAULTS].low, major = base.bounds[BUDGET_MAJOR].low;

	budget_limit(&settings->budget, BUDGET_FAULTS,
		     faults + (uint64_t)MIN((double)faults * percent / 100, 1e18));
	budget_limit(&settings->budget, BUDGET_MAJOR,
		     major + (uint64_t)MIN((double)major * percent / 100, 1e18));
	VECTOR_EACH(doubt, &base.doubts)
		usage_doubt(usage, "in the baseline, %s", *doubt);
	usage->is_void = base.doubts.count;
	doubt_the_likeness(pipeline.trace, run, usage);
	*sentence =
		string_format("The baseline %s had %s fault%s, %s major, and %g%% more is allowed.",
			      settings->baseline, show_count(faults).text, plural(faults),
			      show_count(major).text, percent);
	return NULL;
}

static struct error *check_usage(struct settings *settings)
{
	const bool *is_limited = settings->budget.is_limited;

	if (settings->has_tolerance && !settings->baseline)
		return error_new("--tolerance needs --baseline");
	if (settings->baseline && settings->options.input &&
	    (settings->options.ids.pids.count || settings->options.ids.tids.count))
		return error_remedy(error_new("--pid and --tid name the threads of one run, and "
					      "the baseline is another"),
				    "choose them by name, with --thread");
	if (!settings->baseline && !memchr(is_limited, true, BUDGET_ITEMS))
		return error_remedy(error_new("there is no budget to check"),
				    "give --max faults=N,major=N,stall=TIME, or --baseline FILE");
	return options_settle_input(&settings->options, NULL);
}

static bool can_unwind_by_dwarf(const struct options *options)
{
	struct utsname host;

	return HAVE_ELF && options->is_live && options->capture.engine != ENGINE_BPF &&
	       uname(&host) == 0 && unwind_machine_for(host.machine, false);
}

static void ask_for_evidence(struct options *options)
{
	field_set tested = options->selection.filter ? filter_fields(options->selection.filter) : 0;

	options->selection.keeps_unmatched = true;
	if (tested & (FIELD_BIT(FUNCTION) | FIELD_BIT(STACK)))
		options->fields.named |= FIELD_BIT(SOURCE);
	if (!(tested & (FIELD_BIT(STACK) | CALLER_FIELDS)))
		return;
	options->needs.wanted |= NEED_EVERY_STACK;
	if (!options->needs.stacks && can_unwind_by_dwarf(options))
		options->needs.stacks = STACKS_DWARF;
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	AUTO_USAGE usage = { 0 };
	AUTO_FREE char *baseline = NULL;
	int format;

	TRY(check_usage(settings));
	TRY(options_format(options, "text|json", &format));
	settings->is_text = format == FORMAT_TEXT;
	/* BPF loses faults beside other BPF work, and a verdict must rest on all of them. */
	options->capture.engine = options->capture.engine ?: ENGINE_PERF;
	ask_for_evidence(options);
	options->other_input = settings->baseline;
	/* Offenders are shown whole, but tracking refaults would slow the run that is judged. */
	options->fields.shown = ALL_FIELDS & ~(FIELD_BIT(REFAULT) | FIELD_BIT(RELEASED_BY) |
					       FIELD_BIT(RELEASED_IN));
	options->fields.named |= options->capture.light ? 0 : FIELD_BIT(STACK);
	/* First, so that the command is forked before anything is changed that it would inherit. */
	TRY(pipeline_open(pipeline, options));
	if (settings->baseline)
		TRY(limit_by_baseline(settings, pipeline->trace, &usage, &baseline));
	TRY(pipeline_open_output(pipeline, format == FORMAT_JSON));

	pipeline_ready_output(pipeline);

	/* The verdict is written after the run, which would close the stream. */
	struct stream *out = pipeline->output;

	pipeline->output = NULL;

	struct error *error = measure_run(pipeline, settings, &usage);
	struct check_report report = { pipeline->trace, &settings->scope, &settings->budget,
				       &usage,		baseline,	  options->full_paths };

	if (!error) {
		(format == FORMAT_JSON ? verdict_json : verdict_text)(out, &report);
		pipeline->exit_status = (int)budget_judge(&settings->budget, &usage);
	} else if (error->exit_status) {
		error->exit_status = VERDICT_UNSURE;
	}

	if (error) {
		stream_abandon(out);
		return error;
	}

	struct error *unwritten = stream_close(out);

	/* A reader that has gone away must not turn the verdict into success. */
	if (unwritten && unwritten->errnum == EPIPE)
		unwritten->exit_status = pipeline->exit_status;
	return unwritten;
}

const struct command check_command = {
	.name = "check",
	.summary = "Fail unless a program stays within a budget of faults",
	.usage = "--max LIMITS | --baseline FILE [OPTIONS] [--format text|json] [-- COMMAND...]\n"
		 "status: 0 within budget, 1 over it, 2 when it cannot be sure",
	.examples = "  pgflt check --max faults=0 --thread rt-loop --after 50ms -- ./controller\n"
		    "  pgflt check --max major=0,stall=20ms -p 4121 --for 1m\n"
		    "  pgflt check --baseline v1.data --tolerance 5% -- ./server --self-test\n",
	COMMAND_CODE(flags, apply, run),
};
