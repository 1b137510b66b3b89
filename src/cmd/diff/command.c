#include "cli/command.h"
#include "base/text.h"
#include "cmd/diff/likeness.h"
#include "cmd/diff/output.h"
#include "render/coverage.h"
#include "render/flame/flame_graph.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_SVG, FORMAT_FOLDED };

enum { DEFAULT_TEXT_ROWS = 20 };

struct settings {
	struct options options;
	struct group_by by;
	enum figure order;
	uint64_t top;
	bool has_top;
	bool draws_flames;
	bool seeks_callers;
};

enum diff_flag { FLAG_BY, FLAG_ORDER, FLAG_TOP, FLAG_SOURCE };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_BY, "--by -s --sort", "FIELDS",
	  "one row for each value of these (object,function; in text, the caller)" },
	{ FLAG_ORDER, "--order", "FIGURE", "rank by the change in this (faults)" },
	{ FLAG_TOP, "--top", "N", "show this many rows; 0 for all (20 in text, else all)" },
	{ FLAG_SOURCE, "--source", NULL, "show source lines in stacks" },
	{ TEXT_IN(options.names.symfs), "--symfs", "FOLDER",
	  "find the traced machines' binaries under here" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch ((enum diff_flag)id) {
	case FLAG_BY:
		return group_by_parse(&settings->by, value);
	case FLAG_ORDER:
		return figure_find(value, &settings->order);
	case FLAG_TOP:
		settings->has_top = true;
		return parse_count(value, 0, UINT32_MAX, &settings->top);
	case FLAG_SOURCE:
		settings->options.fields.named |= FIELD_BIT(SOURCE);
		break;
	}
	return NULL;
}

/* One of the two inputs, which stays open because its rows name things by its ids. */
struct compared {
	struct options options;
	struct pipeline pipeline;
	struct grouping *grouping;
	struct caller_lines lines; /* For text with no --by. */
	struct stack_totals stacks; /* For a flame graph. */
};

static void compared_close(struct compared *compared)
{
	grouping_destroy(compared->grouping);
	caller_lines_free(&compared->lines);
	stack_totals_free(&compared->stacks);
	pipeline_close(&compared->pipeline);
}

#define AUTO_COMPARED CLEANUP(compared_close) struct compared

static struct error *read_side(struct compared *compared, const struct settings *settings,
			       const char *path)
{
	struct pipeline *pipeline = &compared->pipeline;

	compared->options = settings->options;
	compared->options.input = path;
	TRY(pipeline_open(pipeline, &compared->options));
	pipeline->sink_explains_totals = true;
	compared->grouping = grouping_create(pipeline->trace, &settings->by);
	stack_totals_init(&compared->stacks, pipeline->trace, false);

	struct sink *sink = settings->draws_flames ? &compared->stacks.sink
						   : difference_sink_create(compared->grouping);

	if (settings->seeks_callers) {
		caller_lines_init(&compared->lines, pipeline->trace);
		sink = sink_both(sink, &compared->lines.sink);
	}
	TRY(pipeline_run(pipeline, sink));
	coverage_remark(pipeline->trace, pipeline->input->path);
	return NULL;
}

static void remark_on_mismatches(struct compared *old, struct compared *new)
{
	static const enum field_id unsteady[] = { FIELD_PID, FIELD_TID, FIELD_ADDRESS, FIELD_TIME };
	struct trace *trace = new->pipeline.trace;
	likeness_remark(old->pipeline.trace, trace);
	for (size_t i = 0; i < COUNT_OF(unsteady); i++)
		if (group_by_has(grouping_by(new->grouping), unsteady[i]))
			remark(&trace->remarks, REMARK_NOTE,
			       "%s differs from run to run, so few rows will match\n"
			       "comm, function, region, variable and file_offset don't",
			       fields[unsteady[i]].name);
}

static void remark_on_lines(const struct difference *difference)
{
	const struct group_by *by = grouping_by(difference->groupings[SIDE_NEW]);
	bool has_lone_row = false;

	VECTOR_EACH(row, &difference->rows)
		has_lone_row |= !row->rows[SIDE_OLD] || !row->rows[SIDE_NEW];
	if (has_lone_row &&
	    (group_by_has(by, FIELD_CALLER_SOURCE) || group_by_has(by, FIELD_ALLOCATED_SOURCE)))
		remark(&grouping_trace(difference->groupings[SIDE_NEW])->remarks, REMARK_NOTE,
		       "a line that an edit has shifted has a row on each side\ncaller and "
		       "allocated_in match across that");
}

static struct error *settle_inputs(char *const *operands, const char *paths[SIDES])
{
	if (operands[0] && (!operands[1] || operands[2]))
		return error_remedy(error_new("diff takes two recordings"),
				    "run: pgflt diff OLD NEW; with neither, it compares "
				    "pgflt.data.old with pgflt.data");
	paths[SIDE_OLD] = operands[0] ?: "pgflt.data.old";
	paths[SIDE_NEW] = operands[0] ? operands[1] : "pgflt.data";
	if (text_equal(paths[SIDE_OLD], "-") && text_equal(paths[SIDE_NEW], "-"))
		return error_new("only one of the two can be standard input");
	return NULL;
}

static struct error *settle_format(struct settings *settings, int *format)
{
	struct options *options = &settings->options;

	TRY(options_format(options, "text|json|csv|svg|folded", format));
	settings->draws_flames = *format >= FORMAT_SVG;
	if (settings->draws_flames &&
	    (settings->by.count || settings->has_top ||
	     (settings->order != FIGURE_FAULTS && settings->order != FIGURE_STALL)))
		return error_remedy(
			error_new("a flame graph shows every stack, by faults or by stall time"),
			"leave out --by and --top, and give --order faults or stall");
	return NULL;
}

static struct error *draw_flames(const struct compared *old, struct compared *new,
				 flame_writer *write, const char *const paths[SIDES], bool by_stall)
{
	const struct stack_totals *totals[SIDES] = { &old->stacks, &new->stacks };

	TRY(pipeline_open_output(&new->pipeline, true));
	TRY(flames_write_difference(new->pipeline.output, write, totals, paths, by_stall));
	return pipeline_close_output(&new->pipeline, NULL);
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	AUTO_COMPARED old = { 0 };
	AUTO_COMPARED new = { 0 };
	const char *paths[SIDES] = { 0 };
	int format;

	TRY(settle_inputs(settings->options.operands, paths));
	TRY(settle_format(settings, &format));
	settings->seeks_callers = format == FORMAT_TEXT && !settings->by.count;
	settings->options.fields.shown |= settings->seeks_callers ? CALLER_FIELDS : 0;
	if (!settings->by.count)
		TRY(group_by_parse(&settings->by, "object,function"));
	/* An address within an object means nothing without the object. */
	if (group_by_has(&settings->by, FIELD_IP))
		group_by_add(&settings->by, FIELD_OBJECT);
	group_by_request(&settings->by, &settings->options.fields);
	settings->options.other_input = paths[SIDE_OLD];
	TRY(read_side(&old, settings, paths[SIDE_OLD]));
	TRY(read_side(&new, settings, paths[SIDE_NEW]));
	remark_on_mismatches(&old, &new);
	if (settings->draws_flames)
		return draw_flames(&old, &new,
				   format == FORMAT_SVG ? flames_write_svg : flames_write_folded,
				   paths, settings->order == FIGURE_STALL);

	AUTO_DIFFERENCE difference = { { old.grouping, new.grouping }, settings->order };
	bool shows_few = format == FORMAT_TEXT && !settings->has_top;

	if (caller_lines_agree(&old.lines, &new.lines))
		difference = (struct difference){ { old.lines.grouping, new.lines.grouping },
						  settings->order,
						  { &old.lines, &new.lines } };
	difference_join(&difference, shows_few ? DEFAULT_TEXT_ROWS : (size_t)settings->top);
	remark_on_lines(&difference);
	TRY(pipeline_open_output(&new.pipeline, format != FORMAT_TEXT));

	struct stream *out = new.pipeline.output;

	TRY(format == FORMAT_JSON  ? difference_json(out, &difference)
	    : format == FORMAT_CSV ? difference_csv(out, &difference)
				   : difference_text(out, &difference, paths));
	return pipeline_close_output(&new.pipeline, NULL);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what changed between two recordings",
	.usage = "[OPTIONS] [--format text|json|csv|svg|folded] [OLD NEW]",
	.examples = "  pgflt diff\n"
		    "  pgflt diff v1.data v2.data --by region,kind\n"
		    "  pgflt diff v1.data v2.data -o change.svg\n"
		    "  pgflt diff v1.data perf.data --by function --order major --format json\n",
	.without = OPTIONS_ALL & ~(OPTIONS_SELECTION | OPTIONS_OUTPUT),
	.operands_are_files = true,
	COMMAND_CODE(flags, apply, run),
};
