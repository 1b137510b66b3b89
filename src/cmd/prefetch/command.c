#include "cli/command.h"
#include "cmd/prefetch/list.h"
#include "live/session/launch.h"
#include "query/file_use.h"

#include <errno.h>

#define SETTINGS struct options
static const struct flag flags[] = {
	{ TEXT_IN(input), "-i --input", "FILE", "a saved trace (pgflt.data), or a list from -o" },
	{ TEXT_IN(output), "-o --output", "LIST",
	  "write the ranges as text; read them only if a command follows" },
	{ 0 },
};

static struct error *read_list(struct pipeline *pipeline, struct prefetch_list *list)
{
	TRY(input_open(pipeline->options->input, &pipeline->input));

	const struct input *input = pipeline->input;

	if (!input->is_folder && input->head_size && !input_is_recognised(input))
		return prefetch_list_read(pipeline->input, list);
	/* Remarks on the traced run have no bearing on the list, and would come at every start. */
	pipeline->sink_explains_totals = pipeline->quiet = true;
	TRY(pipeline_read_input(pipeline));
	TRY(pipeline_run(pipeline, prefetch_plan_create(pipeline->trace, list)));
	pipeline->quiet = pipeline->options->quiet;
	if (list->files.count && !(pipeline->trace->info.flags & TRACE_EVERY_PAGE))
		remark(&pipeline->trace->remarks, REMARK_NOTE,
		       "this input lacks the pages that fault-around hid, so the ranges are wider\n"
		       "for a closer fit: pgflt record --every-page -- COMMAND");
	return NULL;
}

static struct error *write_list(const struct pipeline *pipeline, const struct prefetch_list *list)
{
	const struct trace *trace = pipeline->trace;
	bool was_launched = trace->info.flags & TRACE_FROM_EXEC;
	struct stream *stream;

	TRY(pipeline_create_output(pipeline->options, pipeline->options->output,
				   (struct output_rules){ .is_public = true }, &stream));
	prefetch_list_print(list, was_launched ? trace_string(trace, trace->info.command) : NULL,
			    &stream->buffer);
	return stream_close(stream);
}

static void say_totals(struct remarks *remarks, const char *verb, const struct prefetch_list *list)
{
	size_t files = 0;

	VECTOR_EACH(file, &list->files)
		files += file->ranges.count > 0;
	remark(remarks, REMARK_NOTE, "%s %s of %s file%s", verb,
	       show_size(prefetch_list_bytes(list)).text, show_count(files).text, plural(files));
}

static struct error *prefetch(const struct options *options)
{
	CLEANUP(prefetch_list_free) struct prefetch_list list = { 0 };
	AUTO_PIPELINE pipeline = { 0 };
	bool has_command = options->operands[0];
	bool reads = has_command || !options->output;

	pipeline_init(&pipeline, options);
	TRY(read_list(&pipeline, &list));
	if (options->output)
		TRY(write_list(&pipeline, &list));
	if (reads)
		prefetcher_run(&list, &pipeline.trace->remarks);
	if (!has_command)
		say_totals(&pipeline.trace->remarks, reads ? "prefetched" : "listed", &list);
	return NULL;
}

static struct error *run(void *settings, struct pipeline *pipeline)
{
	struct options *options = settings;

	options->input = options->input ?: "pgflt.data";
	options->fields.shown = FILE_USE_FIELDS;
	TRY(prefetch(options));
	if (!options->operands[0])
		return NULL;
	execvp(options->operands[0], options->operands);
	return launch_failure(errno, options->operands[0]);
}

const struct command prefetch_command = {
	.name = "prefetch",
	.summary = "Read the file pages that a recorded start needed, then run a command",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.examples = "  pgflt record --every-page -o start.pgflt -- ./server --check\n"
		    "  pgflt prefetch -i start.pgflt -- ./server\n"
		    "  pgflt prefetch -i start.pgflt -o server.prefetch\n"
		    "  pgflt prefetch -i server.prefetch -- ./server\n",
	.without = OPTIONS_ALL & ~OPTIONS_SELECTION,
	.flags = flags,
	.settings_size = sizeof(struct options),
	.run = run,
};
