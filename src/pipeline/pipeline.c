#include "pipeline/pipeline.h"

#include "base/memory_cap.h"
#include "base/text.h"
#include "classify/classifier.h"
#include "cli/messages.h"
#include "format/formats.h"
#include "render/coverage.h"

#include <signal.h>
#include <sys/stat.h>

static void say_remark(void *context, enum remark_level level, const char *text)
{
	const struct pipeline *pipeline = context;

	if (level == REMARK_WARNING || !pipeline->quiet)
		message_say(level == REMARK_WARNING ? "warning: " : "", text);
}

static void describe_input(const struct pipeline *pipeline)
{
	struct trace *trace = pipeline->trace;
	struct saved_input input = { .holds_layouts = text_equal(
					     trace_string(trace, trace->info.format) ?: "",
					     "pgflt") };
	struct stat status;

	if (fstat(pipeline->input->fd, &status) == 0 && S_ISREG(status.st_mode))
		input.written_ns = timespec_ns(status.st_mtim);
	names_describe_input(trace->names, &input);
}

void pipeline_init(struct pipeline *pipeline, const struct options *options)
{
	struct names_options names = options->names;

	names.live = options->is_live;

	struct trace *trace = trace_create(&options->needs, &names);

	*pipeline =
		(struct pipeline){ .options = options, .trace = trace, .quiet = options->quiet };
	trace->remarks.say = say_remark;
	trace->remarks.context = pipeline;
}

void pipeline_survive_failed_writes(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* Each reader has its limits, but a stranger's file may still hold endless distinct things. */
static struct error *cap_memory(void)
{
	const char *chosen = getenv("PGFLT_MAX_MEMORY");
	uint64_t bytes = (uint64_t)MAX(sysconf(_SC_PHYS_PAGES), 0) * (uint64_t)getpagesize() / 2;

	if (chosen && *chosen)
		TRY(error_context(parse_size(chosen, &bytes), "PGFLT_MAX_MEMORY"));
	memory_cap_set(bytes);
	return NULL;
}

struct error *pipeline_read_input(struct pipeline *pipeline)
{
	TRY(input_check_spared(pipeline->input, pipeline->options->output));
	TRY(cap_memory());
	TRY(formats_open(pipeline->input, pipeline->trace, &pipeline->source));
	describe_input(pipeline);
	return NULL;
}

struct error *pipeline_open(struct pipeline *pipeline, const struct options *options)
{
	pipeline_init(pipeline, options);

	struct trace *trace = pipeline->trace;

	if (options->is_live) {
		trace->info.invocation = catalog_add_string(&trace->catalog, options->invocation);
		TRY(live_open(&options->target, &options->capture, trace, &pipeline->live));
		pipeline->source = live_source(pipeline->live);
	} else {
		TRY(input_open(options->input, &pipeline->input));
		TRY(pipeline_read_input(pipeline));
	}
	pipeline_survive_failed_writes();
	return NULL;
}

struct error *pipeline_open_output(struct pipeline *pipeline, bool for_programs)
{
	const struct options *options = pipeline->options;

	if (options->output)
		return stream_create(options->output, 0666, &pipeline->output);

	bool launched = options->target.command && options->target.kind == TARGET_COMMAND;

	pipeline->output = stream_standard(launched ? STDERR_FILENO : STDOUT_FILENO);
	/* A remark would land in the middle of what a program is to parse. */
	pipeline->quiet |= launched && for_programs;
	return NULL;
}

static void remark_if_any(struct trace *trace, enum remark_level level, char *text)
{
	if (text)
		remark(&trace->remarks, level, "%s", text);
	free(text);
}

static void make_closing_remarks(const struct pipeline *pipeline)
{
	struct trace *trace = pipeline->trace;

	names_finish(trace->names);
	if (trace->needs.min_duration_ns && !(trace->info.flags & TRACE_DURATIONS))
		remark(&trace->remarks, REMARK_WARNING,
		       "this input has no durations, so no fault passed --duration");
	if (pipeline->sink_explains_totals)
		return;
	remark_if_any(trace, REMARK_NOTE, coverage_of_sampling(trace));
	remark_if_any(trace, REMARK_WARNING, coverage_of_every_page(trace));
	remark_if_any(trace, REMARK_NOTE, coverage_of_untraced(trace));
	remark_if_any(trace, REMARK_WARNING, coverage_of_losses(trace));
}

struct error *pipeline_run(struct pipeline *pipeline, struct sink *sink)
{
	const struct options *options = pipeline->options;
	struct selection selection = options->selection;

	if (options->is_live)
		memory_cap_set(0); /* Reading a baseline may have set one. */
	/* A live source keeps to these times itself. */
	if (!pipeline->live && (options->target.delay_ns || options->target.duration_ns)) {
		selection.from_ns = options->target.delay_ns;
		selection.until_ns = options->target.duration_ns
					     ? selection.from_ns + options->target.duration_ns
					     : 0;
	}

	struct sink *selector = selector_create(pipeline->trace, &selection, sink);
	struct sink *classifier = classifier_create(pipeline->trace, selector);
	struct error *error =
		pipeline->source->run(pipeline->source, classifier) ?: sink_finish(classifier);

	sink_destroy(classifier);
	sink_destroy(selector);
	sink_destroy(sink);
	error = error_first(error, stream_close(pipeline->output));
	pipeline->output = NULL;
	if (!error)
		make_closing_remarks(pipeline);
	return error;
}

void pipeline_close(struct pipeline *pipeline)
{
	error_free(stream_close(pipeline->output));
	source_destroy(pipeline->source);
	input_close(pipeline->input);
	trace_destroy(pipeline->trace);
}
