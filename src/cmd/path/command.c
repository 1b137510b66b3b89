#include "cli/command.h"
#include "cmd/path/sink.h"

struct settings {
	struct options options;
	struct path_style style;
};

enum path_flag { FLAG_DEPTH, FLAG_METHOD };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ SETS(style.summary), "-s --summary", NULL,
	  "merge the faults into one tree for each kind" },
	{ FLAG_DEPTH, "--depth", "N", "show this many levels of calls" },
	{ FLAG_METHOD, "--method", "METHOD", "auto (the default), function_graph or tracepoints" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	uint64_t depth;
	int index;

	switch ((enum path_flag)id) {
	case FLAG_DEPTH:
		TRY(parse_count(value, 1, INT32_MAX, &depth));
		settings->style.depth = (unsigned)depth;
		break;
	case FLAG_METHOD:
		TRY(flags_choose(value, "auto|function_graph|tracepoints", &index));
		settings->options.capture.path_method = (enum path_method)index;
		break;
	}
	return NULL;
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	const struct capture_options *capture = &options->capture;
	struct path_style *style = &settings->style;
	int format;

	TRY(options_settle_input(options, NULL));
	TRY(options_format(options, "text|json|folded", &format));
	if (options->is_live &&
	    (capture->light || capture->period > 1 || capture->engine == ENGINE_BPF))
		return error_remedy(
			error_new("path needs both ends of every fault, from perf's events"),
			"leave out --light, -c and --engine; use --filter or --max-events");
	style->format = (enum path_format)format;
	style->depth = style->depth ?: MAX_PATH_DEPTH;
	options->needs.wanted |= NEED_PATHS;
	options->fields.shown =
		style->format == PATH_JSON && !style->summary ? ALL_FIELDS : LINE_FIELDS;
	TRY(pipeline_open(pipeline, options));
	TRY(pipeline_open_output(pipeline, style->format != PATH_TEXT));
	style->line = (struct line_style){ .colour = pipeline->output->colour,
					   .full_paths = options->full_paths };
	return pipeline_run(pipeline, path_sink_create(pipeline->trace, pipeline->output, style));
}

const struct command path_command = {
	.name = "path",
	.summary = "Show what the kernel did inside each fault",
	.usage = "[OPTIONS] [--format text|json|folded] [-- COMMAND...]",
	.examples = "  pgflt path -t 4127 --max-events 1\n"
		    "  pgflt path -p 4121 --filter 'duration > 1ms' --depth 6\n"
		    "  pgflt path --summary -- ./server --warm-up\n"
		    "  pgflt path -t 4127 --for 10s --format folded -o faults.folded\n"
		    "  pgflt path -i perf.data --vmlinux vmlinux\n",
	COMMAND_CODE(flags, apply, run),
};
