#include "cli/command.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cmd/report/report.h"
#include "query/file_use.h"

enum { OVERVIEW_ROWS = 4, TEXT_ROWS = 30, TREE_ROWS = 10, STARTUP_FUNCTIONS = 10 };

struct settings {
	struct options options;
	struct report_options report;
	bool has_order;
	bool has_top;
	bool has_direction;
	bool has_min_percent;
	bool memory_mode;
	bool startup;
};

enum report_flag {
	FLAG_BY,
	FLAG_ORDER,
	FLAG_TOP,
	FLAG_FROM,
	FLAG_INTERVAL,
	FLAG_TREE,
	FLAG_MIN_PERCENT,
};

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_BY, "-s --by --sort", "FIELDS", "one row for each value, such as comm,function" },
	{ FLAG_ORDER, "--order", "FIGURE",
	  "stall, faults, major, refaults, pages, p50, p99, max or key" },
	{ FLAG_TOP, "--top", "N", "show this many rows; 0 for all" },
	{ FLAG_FROM, "--from", "TIME", "leave out faults before this, such as 1.5s" },
	{ SPAN_IN(report.until_ns), "--to", "TIME", "leave out faults from this time on" },
	{ FLAG_INTERVAL, "--interval", "TIME", "one row for each span of this length" },
	{ FLAG_TREE, "--tree", "callers|callees", "draw call trees, innermost or outermost first" },
	{ FLAG_MIN_PERCENT, "--percent-limit", "PERCENT",
	  "leave smaller branches out of trees (2)" },
	{ SETS(memory_mode), "--mem-mode", NULL, "--by function,object,variable,region" },
	{ SETS(startup), "--startup", NULL, "what was touched, read and waited for in each file" },
	{ IGNORED, "-n --stdio --no-children", NULL, "always so; accepted for perf's sake" },
	{ 0 },
};

static struct error *parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end == text || (*end && !text_equal(end, "%")) || !(*percent >= 0 && *percent <= 100))
		return error_new("'%s' is not a percentage from 0 to 100", text);
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct report_options *report = &settings->report;
	uint64_t top;
	int index;

	switch ((enum report_flag)id) {
	case FLAG_BY:
		return group_by_parse(&report->by, value);
	case FLAG_ORDER:
		settings->has_order = true;
		report->order = FIGURES;
		return text_equal(value, "key") ? NULL : figure_find(value, &report->order);
	case FLAG_TOP:
		TRY(parse_count(value, 0, INT32_MAX, &top));
		report->top = (size_t)top;
		settings->has_top = true;
		break;
	case FLAG_FROM:
		return parse_time(value, NS_PER_S, &report->from_ns);
	case FLAG_INTERVAL:
		group_by_add(&report->by, FIELD_TIME);
		TRY(parse_time(value, NS_PER_S, &report->by.interval_ns));
		return report->by.interval_ns ? NULL : error_new("the time must be more than zero");
	case FLAG_TREE:
		TRY(flags_choose(value, "callers|callees", &index));
		report->direction = index ? TREE_CALLEES : TREE_CALLERS;
		settings->has_direction = true;
		break;
	case FLAG_MIN_PERCENT:
		settings->has_min_percent = true;
		return parse_percent(value, &report->min_percent);
	}
	return NULL;
}

static struct error *settle_times(struct settings *settings)
{
	struct options *options = &settings->options;
	struct report_options *report = &settings->report;
	const struct target *target = &options->target;

	if (!options->is_live && (target->delay_ns || target->duration_ns)) {
		if (report->from_ns || report->until_ns)
			return error_remedy(error_new("two time ranges were given"),
					    "use --from and --to, or -D and --for");
		report->from_ns = target->delay_ns;
		report->until_ns = target->duration_ns ? target->delay_ns + target->duration_ns : 0;
	}
	if (report->until_ns && report->until_ns <= report->from_ns)
		return error_new("--to must be later than --from");
	options->selection.from_ns = report->from_ns;
	options->selection.until_ns = report->until_ns;
	return NULL;
}

static struct error *settle_startup(struct settings *settings)
{
	struct report_options *report = &settings->report;

	if (report->by.count || settings->memory_mode || settings->has_order ||
	    settings->has_direction)
		return error_remedy(error_new("the start-up view has its own rows and order"),
				    "use --startup without --by, --order, --interval and --tree");
	if (!settings->has_top && report->format == REPORT_TEXT)
		report->top = STARTUP_FUNCTIONS;
	return NULL;
}

static struct error *settle_rows(struct settings *settings)
{
	struct report_options *report = &settings->report;
	struct group_by *by = &report->by;
	bool is_text = report->format == REPORT_TEXT;

	if (settings->memory_mode && !by->count)
		TRY(group_by_parse(by, "function,object,variable,region"));
	if (!is_text && !by->count)
		TRY(group_by_parse(by, "kind,region,object,function"));
	if (!is_text && settings->has_direction)
		return error_remedy(error_new("only text has call trees"),
				    "use --by stack for a row with each stack");
	report->trees = is_text && (settings->has_direction || group_by_has(by, FIELD_STACK) ||
				    settings->options.fields.named & FIELD_BIT(STACK));

	bool one_tree = by->count == group_by_has(by, FIELD_STACK);

	if (!settings->has_direction)
		report->direction = one_tree ? TREE_CALLEES : TREE_CALLERS;
	if (!settings->has_min_percent)
		report->min_percent = 2;
	if (!settings->has_order)
		report->order = by->interval_ns ? FIGURES : FIGURE_STALL;
	if (!settings->has_top && is_text && !by->interval_ns)
		report->top = !by->count ? OVERVIEW_ROWS : report->trees ? TREE_ROWS : TEXT_ROWS;
	return NULL;
}

static void remark_on_gaps(struct trace *trace, const struct settings *settings)
{
	enum figure order = settings->report.order;

	if (trace->needs.stacks && !(trace->info.flags & TRACE_STACKS))
		remark(&trace->remarks, REMARK_NOTE,
		       "this input has no call stacks\nrecord it again with -g");
	if (settings->has_order && order >= FIGURE_STALL && order < FIGURES && !trace->totals.timed)
		remark(&trace->remarks, REMARK_NOTE,
		       "this input has no durations, so rows are ranked by faults");
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	struct report_options *report = &settings->report;
	int format;

	TRY(options_settle_input(options, "pgflt.data"));
	TRY(options_format(options, "text|json|csv", &format));
	report->format = (enum report_format)format;
	report->input = options->input;
	TRY(settle_times(settings));
	TRY(settings->startup ? settle_startup(settings) : settle_rows(settings));
	if (settings->startup)
		options->fields.shown = FILE_USE_FIELDS;
	else
		report_request(report, &options->fields, &options->needs);
	TRY(pipeline_open(pipeline, options));
	TRY(pipeline_open_output(pipeline, format != REPORT_TEXT));
	/* A warning must still reach whoever sends the report to a file. */
	pipeline->sink_explains_totals = format == REPORT_TEXT && !options->output;
	TRY(pipeline_run(
		pipeline,
		progress_before(pipeline,
				(settings->startup ? startup_report_create : report_create)(
					pipeline->trace, pipeline->output, report))));
	remark_on_gaps(pipeline->trace, settings);
	return NULL;
}

const struct command report_command = {
	.name = "report",
	.summary = "Say where faults come from, what they cost, and what to change",
	.usage = "[OPTIONS] [--format text|json|csv] [-- COMMAND...]",
	.examples = "  pgflt report -- python3 server.py\n"
		    "  pgflt report -i perf.data --by comm,function\n"
		    "  pgflt report --by region --filter refault --order pages\n"
		    "  pgflt report --by function -g --from 2s --to 5s\n",
	COMMAND_CODE(flags, apply, run),
};
