#include "cli/command.h"
#include "cli/perf_flags.h"
#include "cli/value_lists.h"
#include "cmd/script/fields.h"

struct settings {
	struct options options;
	struct script_style style;
	struct perf_flags perf;
	const char *pids;
	const char *tids;
};

enum script_flag { FLAG_FIELDS, FLAG_RELATIVE_TIME, FLAG_DELTA_TIME, FLAG_CGROUP_OR_HIDE };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ FLAG_FIELDS, "-F --fields", "[+-]FIELDS", "the columns, such as comm,addr,sym or +addr" },
	{ SETS(style.nanoseconds), "--ns", NULL, "show times to the nanosecond" },
	{ FLAG_RELATIVE_TIME, "--reltime", NULL, "show time since the first line" },
	{ FLAG_DELTA_TIME, "--deltatime", NULL, "show time since the line before" },
	{ SETS(style.shows_mappings), "--show-mmap-events", NULL,
	  "show mappings between the faults" },
	{ SETS(style.shows_losses), "--show-lost-events", NULL, "show where records were lost" },
	{ SETS(style.hides_stacks), "--hide-call-graph", NULL,
	  "one line a fault, even if it has a stack" },
	{ FLAG_CGROUP_OR_HIDE, "-G", "[CGROUP]", "--cgroup; or with no value, --hide-call-graph",
	  perf_flags_is_cgroup },
	{ SETS(style.hides_inlined), "--no-inline", NULL,
	  "leave inlined functions out of unwound stacks" },
	{ SETS(style.full_source_paths), "--full-source-path", NULL,
	  "don't shorten srcline's file names" },
	{ TEXT_IN(pids), "--pid", "PIDS", "only these processes (-p attaches)" },
	{ TEXT_IN(tids), "--tid", "TIDS", "only these threads (-t attaches)" },
	{ TEXT_IN(perf.objects), "--dsos", "NAMES", "only faults in these objects' code" },
	PERF_FLAGS,
	{ IGNORED, "-f --force --inline --demangle", NULL, "perf's, for what is always done" },
	{ 0 },
};

static const struct flag_advice advice[] = {
	{ "-I --show-info", "use --header, or: pgflt doctor -i FILE" },
	{ "--addr-range", "use --filter 'ip >= START && ip < END'" },
	{ "--stop-bt", "use --max-stack N" },
	{ "-s --script --gen-script --dlfilter",
	  "give your script the rows of: pgflt export --format jsonl" },
	{ "--per-event-dump", "run once for each type, with --filter 'type == major' and so on" },
	{ "--call-trace --call-ret-trace --itrace --graph-function", "use pgflt path" },
	{ "-D --dump-raw-trace --show-task-events --show-switch-events --show-namespace-events "
	  "--show-cgroup-events --show-round-events --show-bpf-events --show-text-poke-events "
	  "--no-demangle --insn-trace",
	  "use perf script itself" },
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
	case FLAG_CGROUP_OR_HIDE:
		if (value)
			return options_apply(&settings->options, "--cgroup", value);
		style->hides_stacks = true;
		break;
	}
	return NULL;
}

static struct error *choose_ids(struct options *options, enum field_id field, const char *list)
{
	id_list ids = { 0 };
	struct error *error = list ? ids_parse(list, &ids) : NULL;

	error = error ?: options_choose_ids(options, field, &ids);
	VECTOR_FREE(&ids);
	return error_context(error, "--%s", fields[field].name);
}

static void settle_needs(struct settings *settings)
{
	struct options *options = &settings->options;
	const struct script_style *style = &settings->style;
	struct needs *needs = &options->needs;

	options->names.as_perf = true;
	/* A perf.data's mappings give the paths of kernel modules too. */
	needs->wanted |= style->shows_mappings || !options->is_live ? NEED_MAPPINGS : 0U;
	options->fields.shown |= style->software.added & SCRIPT_ADDR ? FIELD_BIT(ADDRESS) : 0;
	options->fields.named |= (style->software.added | style->tracepoint.added) & SCRIPT_SRCLINE
					 ? FIELD_BIT(SOURCE)
					 : 0;
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	struct sink *sink;
	int format;

	/* --filter is about faults, and needs what their samples say together. perf's flags don't.
	 */
	options->needs.wanted |=
		NEED_SAMPLE_DETAILS | (options->selection.filter ? 0U : NEED_RAW_SAMPLES);
	options->time.from_first_sample = settings->style.clock == CLOCK_SINCE_FIRST;
	settings->style.cpus = &options->ids.cpus;
	TRY(options_settle_input(options, "pgflt.data"));
	TRY(options_format(options, "text", &format));
	settle_needs(settings);
	TRY(choose_ids(options, FIELD_PID, settings->pids));
	TRY(choose_ids(options, FIELD_TID, settings->tids));
	TRY(perf_flags_settle(&settings->perf, options));
	TRY(pipeline_open(pipeline, options));
	pipeline->trace->may_forget = true;
	TRY(pipeline_open_output(pipeline, true));
	TRY(perf_flags_write_header(&settings->perf, pipeline));
	if (settings->perf.header_only)
		return pipeline_close_output(pipeline, NULL);
	TRY(script_sink_create(pipeline->trace, pipeline->output, &settings->style, &sink));
	return pipeline_run(pipeline, sink);
}

const struct command script_command = {
	.name = "script",
	.summary = "Dump faults as perf script does, for existing pipelines",
	.usage = "[OPTIONS] [-i FILE | -- COMMAND...]",
	.examples = "  pgflt script -F comm,tid,addr,ip,sym\n"
		    "  pgflt script -i perf.data -F +addr --show-mmap-events\n"
		    "  pgflt script -i perf.data --comms nginx --time 10%/2\n"
		    "  pgflt script -g -o - -- ./server | stackcollapse-perf.pl\n",
	.advice = advice,
	COMMAND_CODE(flags, apply, run),
};
