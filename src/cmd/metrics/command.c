#include "cli/command.h"
#include "cli/extensions.h"
#include "cmd/metrics/metrics.h"

#define DEFAULT_INTERVAL_NS (10 * NS_PER_S)
#define DEFAULT_IDLE_NS (600 * NS_PER_S)

enum { DEFAULT_LABEL_SETS = 200, MAX_LABEL_SETS = 100000 };

struct settings {
	struct options options;
	uint64_t interval_ns;
	uint64_t idle_ns;
	uint64_t label_sets;
};

enum metrics_flag { FLAG_INTERVAL, FLAG_LABEL_SETS };

#define SETTINGS struct settings
static const struct flag flags[] = {
	{ TEXT_IN(options.output), "--textfile -o --output", "FILE",
	  "the file to rewrite; - prints once, at the end" },
	{ FLAG_INTERVAL, "--interval", "TIME", "rewrite it this often (10s)" },
	{ FLAG_LABEL_SETS, "--max-label-sets", "N",
	  "pairs of cgroup and command; the rest are \"other\" (200)" },
	{ SPAN_IN(idle_ns), "--expire", "TIME",
	  "drop a pair that has had no fault for this long (600s)" },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch ((enum metrics_flag)id) {
	case FLAG_INTERVAL:
		return options_parse_interval(value, &settings->interval_ns);
	case FLAG_LABEL_SETS:
		return parse_count(value, 1, MAX_LABEL_SETS, &settings->label_sets);
	}
	return NULL;
}

static struct error *run(void *context, struct pipeline *pipeline)
{
	struct settings *settings = context;
	struct options *options = &settings->options;
	CLEANUP(metrics_free)
	struct metrics metrics = {
		.counts_sink.interval_ns = settings->interval_ns ?: DEFAULT_INTERVAL_NS,
		.sets.limit = (size_t)settings->label_sets ?: DEFAULT_LABEL_SETS,
		.options = options,
		.path = options->output,
		.idle_ns = settings->idle_ns ?: DEFAULT_IDLE_NS,
	};

	if (!options->output || !*options->output)
		return error_remedy(error_new("there is no file to write"),
				    "give one that node-exporter reads, such as: --textfile "
				    "/var/lib/prometheus/node-exporter/pgflt.prom");
	TRY(extension_choose(options->output, "prometheus", &(int){ 0 }));
	TRY(options_settle_counts(options, &metrics.counts_sink));
	TRY(metrics_init(&metrics));
	if (!options->is_live)
		metrics.counts_sink.due_ns = UINT64_MAX;
	TRY(pipeline_open(pipeline, options));
	metrics.trace = pipeline->trace;
	pipeline->trace->may_forget = true;
	return pipeline_run(pipeline, &metrics.sink);
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "Keep counts and stall times in a file for Prometheus",
	.usage = "--textfile FILE [OPTIONS] [-- COMMAND...]",
	.examples = "  pgflt metrics --textfile /var/lib/prometheus/node-exporter/pgflt.prom\n"
		    "  pgflt metrics --textfile db.prom -G system.slice/postgresql.service\n"
		    "  pgflt metrics --textfile - -i pgflt.data\n",
	.without = OPTIONS_OUTPUT,
	COMMAND_CODE(flags, apply, run),
};
