#include "cli/command.h"
#include "base/text.h"
#include "cmd/script/fields.h"

struct settings {
	struct options options;
	struct script_style style;
	const char *comms;
	const char *pids;
	const char *tids;
	const char *symbols;
	const char *objects;
};

enum script_flag { FLAG_FIELDS, FLAG_RELATIVE_TIME, FLAG_DELTA_TIME };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_FIELDS, "-F --fields", "[+-]FIELDS", "the columns, such as comm,addr,sym or +addr" },
	{ SETS(style.nanoseconds), "--ns", NULL, "show times to the nanosecond" },
	{ FLAG_RELATIVE_TIME, "--reltime", NULL, "show time since the first line" },
	{ FLAG_DELTA_TIME, "--deltatime", NULL, "show time since the line before" },
	{ SETS(style.shows_mappings), "--show-mmap-events", NULL,
	  "show mappings between the faults" },
	{ SETS(style.hides_stacks), "--hide-call-graph", NULL,
	  "one line a fault, even if it has a stack" },
	{ SETS(style.hides_inlined), "--no-inline", NULL,
	  "leave inlined functions out of unwound stacks" },
	{ SETS(style.full_source_paths), "--full-source-path", NULL,
	  "don't shorten srcline's file names" },
	{ TEXT_IN(comms), "--comms", "NAMES", "show only threads with these names" },
	{ TEXT_IN(pids), "--pid", "PIDS", "show only these processes (-p attaches)" },
	{ TEXT_IN(tids), "--tid", "TIDS", "show only these threads (-t attaches)" },
	{ TEXT_IN(symbols), "-S --symbols", "NAMES", "show only faults in these functions" },
	{ TEXT_IN(objects), "--dsos", "NAMES", "show only faults in these objects' code" },
	{ IGNORED, "-f --force --inline --demangle", NULL, "perf's, for what is always done" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct script_style *style = &settings->style;

	switch ((enum script_flag)id) {
	case FLAG_FIELDS:
		return script_style_add_fields(style, value);
	case FLAG_RELATIVE_TIME:
	case FLAG_DELTA_TIME:
		style->clock = id == FLAG_RELATIVE_TIME ? CLOCK_SINCE_FIRST : CLOCK_SINCE_PREVIOUS;
		break;
	}
	return NULL;
}

static void add_quoted(struct buffer *text, const char *value)
{
	buffer_char(text, '"');
	for (; *value; value++) {
		if (*value == '"')
			buffer_char(text, '\\');
		buffer_char(text, *value);
	}
	buffer_char(text, '"');
}

/* Keeps the faults whose `field` is one of those in `list`. */
static struct error *add_list_filter(struct options *options, const char *flag, const char *field,
				     const char *list)
{
	if (!list)
		return NULL;

	AUTO_FREE char *copy = string_copy(list);
	AUTO_BUFFER text = { 0 };

	for (char *rest = copy; rest;) {
		const char *value = strsep(&rest, ",");

		if (text_equal(field, "object"))
			value = text_equal(value, "[kernel.kallsyms]") ? "kernel"
								       : text_basename(value);
		buffer_format(&text, "%s%s == ", text.size ? " || " : "", field);
		add_quoted(&text, value);
	}
	return error_context(options_add_filter(options, buffer_string(&text)), "%s", flag);
}

static struct error *settle_needs(struct settings *settings)
{
	struct options *options = &settings->options;
	const struct script_style *style = &settings->style;
	struct needs *needs = &options->needs;

	options->names.as_perf = true;
	/* A filter is about faults, and needs what a fault's samples say together. */
	needs->wanted |= NEED_SAMPLE_DETAILS | (options->selection.filter ? 0U : NEED_RAW_SAMPLES);
	/* A perf.data's mappings give the paths of kernel modules too. */
	needs->wanted |= style->shows_mappings || !options->is_live ? NEED_MAPPINGS : 0U;
	options->fields.shown |= style->software.added & SCRIPT_ADDR ? FIELD_BIT(ADDRESS) : 0;
	options->fields.named |= (style->software.added | style->tracepoint.added) & SCRIPT_SRCLINE
					 ? FIELD_BIT(SOURCE)
					 : 0;
	TRY(add_list_filter(options, "--comms", "comm", settings->comms));
	TRY(add_list_filter(options, "--pid", "pid", settings->pids));
	TRY(add_list_filter(options, "--tid", "tid", settings->tids));
	TRY(add_list_filter(options, "--symbols", "function", settings->symbols));
	return add_list_filter(options, "--dsos", "object", settings->objects);
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	struct sink *sink;
	int format;

	TRY(options_settle_input(options, "pgflt.data"));
	TRY(options_format(options, "text", &format));
	TRY(settle_needs(settings));
	TRY(pipeline_open(pipeline, options));
	TRY(pipeline_open_output(pipeline, true));
	TRY(script_sink_create(pipeline->trace, pipeline->output, &settings->style, &sink));
	return pipeline_run(pipeline, sink);
}

const struct command script_command = {
	.name = "script",
	.summary = "Dump faults as perf script does, for existing pipelines",
	.usage = "[OPTIONS] [-i FILE | -- COMMAND...]",
	.examples = "  pgflt script -F comm,tid,addr,ip,sym\n"
		    "  pgflt script -i perf.data -F +addr --show-mmap-events\n"
		    "  pgflt script -g -o - -- ./server | stackcollapse-perf.pl\n",
	COMMAND_CODE(flags, apply, run),
};
