#include "cli/command.h"
#include "cmd/doctor/checks.h"
#include "cmd/doctor/input_summary.h"

enum format { FORMAT_TEXT, FORMAT_JSON };

static const struct flag flags[] = { { 0 } };

static struct error *examine_input(struct pipeline *pipeline, struct options *options,
				   enum format format)
{
	options->needs.wanted |= NEED_ANY_INPUT;
	TRY(pipeline_open(pipeline, options));
	TRY(pipeline_open_output(pipeline, format == FORMAT_JSON));
	return pipeline_run(pipeline, input_summary_create(pipeline->trace, pipeline->output,
							   format == FORMAT_JSON));
}

static struct error *examine_machine(const struct options *options, enum format format)
{
	struct checks checks = { 0 };
	struct stream *output;

	TRY(pipeline_create_output(options, options->output ?: "-",
				   (struct output_rules){ .is_public = true }, &output));
	checks_run(&checks);
	if (format == FORMAT_JSON)
		checks_write_json(&output->buffer, &checks);
	else
		checks_write_text(output, &checks);
	checks_free(&checks);
	return stream_close(output);
}

static struct error *run(void *settings, struct pipeline *pipeline)
{
	struct options *options = settings;
	int format;

	TRY(options_format(options, "text|json", &format));
	if (options->operands[0])
		return error_remedy(error_new("doctor takes no operands"),
				    "to examine a file: pgflt doctor -i %s", options->operands[0]);
	if (options->input)
		return examine_input(pipeline, options, (enum format)format);
	return examine_machine(options, (enum format)format);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what can be traced on this machine, or what is in a file",
	.usage = "[-i FILE] [--format text|json]",
	.examples = "  pgflt doctor\n"
		    "  pgflt doctor -i perf.data\n",
	.without = OPTIONS_ALL & ~(OPTIONS_INPUT | OPTIONS_OUTPUT),
	.operands_are_files = true,
	.flags = flags,
	.settings_size = sizeof(struct options),
	.run = run,
};
