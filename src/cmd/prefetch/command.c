#include "cli/command.h"
#include "base/text.h"
#include "cli/extensions.h"
#include "cmd/prefetch/plan.h"
#include "cmd/prefetch/readahead.h"
#include "live/session/launch.h"
#include "live/session/program_files.h"
#include "query/file_use.h"

#include <errno.h>

enum { FLAG_INPUT };

#define SETTINGS struct options
static const struct flag flags[] = {
	{ FLAG_INPUT, "-i --input", "FILE", "a saved trace (pgflt.data), or a list from -o" },
	{ TEXT_IN(output), "-o --output", "LIST",
	  "write the ranges as text; read them only if a command follows" },
	{ 0 },
};

static struct error *apply(void *options, int id, const char *value)
{
	return options_apply(options, "--input", value);
}

/* Where the entries go: into a list, to be read, or both. */
struct prefetch {
	struct stream *list; /* Or NULL. */
	bool reads;
	struct prefetcher prefetcher;
	uint64_t entries;
	uint64_t listed_files;
	uint64_t listed_bytes;
};

static struct error *take_entry(void *context, const struct prefetch_file *file)
{
	struct prefetch *prefetch = context;

	prefetch->entries++;
	if (prefetch->reads)
		prefetcher_add(&prefetch->prefetcher, file);
	if (!prefetch->list || !file->ranges.count)
		return NULL;
	prefetch->listed_files++;
	prefetch->listed_bytes += ranges_bytes(&file->ranges);
	prefetch_file_print(file, &prefetch->list->buffer);
	return stream_drain(prefetch->list);
}

/* Absolute, so that the list can be written elsewhere. A pipe's is the current folder. */
static char *folder_of_list(const char *path)
{
	char *real = text_equal(path, "-") ? NULL : realpath(path, NULL);

	if (!real)
		return getcwd(NULL, 0) ?: string_copy(".");
	real[text_basename(real) - real] = '\0';
	return real;
}

static struct error *begin_list(const struct pipeline *pipeline, struct prefetch *prefetch)
{
	const struct options *options = pipeline->options;
	bool was_launched = pipeline->trace->info.flags & TRACE_FROM_EXEC;
	AUTO_FREE char *program = was_launched ? trace_program(pipeline->trace) : NULL;

	if (!options->output)
		return NULL;
	TRY(pipeline_create_output(options, options->output,
				   (struct output_rules){ .is_public = true }, &prefetch->list));
	prefetch_list_print_heading(program, &prefetch->list->buffer);
	return NULL;
}

static void end_list(const struct trace *trace, const struct prefetch *prefetch)
{
	struct buffer *out = &prefetch->list->buffer;
	AUTO_FREE char *gaps = gaps_listed(&trace->gaps);

	buffer_format(out, "\n# In all: %s.\n", show_size(prefetch->listed_bytes).text);
	if (gaps)
		buffer_format(out, "# Its input had these gaps: %s.\n", gaps);
}

static struct error *read_entries(struct pipeline *pipeline, struct prefetch *prefetch)
{
	const struct prefetch_sink sink = { take_entry, prefetch };

	TRY(pipeline_open_input(pipeline));

	const struct input *input = pipeline->input;

	if (!input->is_folder && input->head_size && !input_is_recognised(input)) {
		AUTO_FREE char *folder = folder_of_list(pipeline->options->input);

		TRY(begin_list(pipeline, prefetch));
		return prefetch_list_read(pipeline->input, folder, sink);
	}
	/* Remarks on the traced run have no bearing on the list, and would come at every start. */
	pipeline->sink_explains_totals = pipeline->quiet = true;
	TRY(pipeline_read_input(pipeline));
	TRY(begin_list(pipeline, prefetch));
	TRY(pipeline_run(pipeline, prefetch_plan_create(pipeline->trace, sink)));
	pipeline->quiet = pipeline->options->quiet;
	if (prefetch->entries && !(pipeline->trace->info.flags & TRACE_EVERY_PAGE))
		remark(&pipeline->trace->remarks, REMARK_NOTE,
		       "this input lacks the pages that fault-around hid, so the ranges are "
		       "estimates\n"
		       "for a closer fit: pgflt record --every-page -- COMMAND");
	return NULL;
}

static void say_totals(struct remarks *remarks, const char *verb, uint64_t bytes, uint64_t files)
{
	remark(remarks, REMARK_NOTE, "%s %s of %s file%s", verb, show_size(bytes).text,
	       show_count(files).text, plural(files));
}

static void say_prefetched(const struct prefetcher *prefetcher)
{
	uint64_t bytes = 0, files = 0;

	VECTOR_EACH(file, &prefetcher->files) {
		bytes += ranges_bytes(&file->ranges);
		files += file->ranges.count > 0;
	}
	say_totals(prefetcher->remarks, "prefetched", bytes, files);
}

static void prefetch_free(struct prefetch *prefetch)
{
	prefetcher_free(&prefetch->prefetcher);
}

static struct error *list_and_read(const struct options *options)
{
	AUTO_PIPELINE pipeline = { 0 };
	bool has_command = options->operands[0];

	pipeline_init(&pipeline, options);

	struct remarks *remarks = &pipeline.trace->remarks;
	CLEANUP(prefetch_free)
	struct prefetch prefetch = { .reads = has_command || !options->output,
				     .prefetcher.remarks = remarks };
	struct error *error = read_entries(&pipeline, &prefetch);

	if (prefetch.list && !error)
		end_list(pipeline.trace, &prefetch);
	TRY(stream_close_after(prefetch.list, error));
	if (!prefetch.reads) {
		say_totals(remarks, "listed", prefetch.listed_bytes, prefetch.listed_files);
		return NULL;
	}
	prefetcher_run(&prefetch.prefetcher, !has_command);
	if (!has_command)
		say_prefetched(&prefetch.prefetcher);
	return NULL;
}

static struct error *run(void *settings, struct pipeline *pipeline)
{
	struct options *options = settings;

	const char *name = options->operands[0];

	TRY(options_check_command(options));
	TRY(extension_choose(options->output, "", &(int){ 0 }));
	/* The list takes the place of the last one before the exec, which is then too late to fail.
	 */
	if (name && options->output) {
		AUTO_FREE char *program = program_files_find(name);

		if (!program || access(program, X_OK) != 0)
			return launch_failure(program ? errno : ENOENT, name);
	}
	options->input = options->input ?: "pgflt.data";
	options->fields.shown = FILE_USE_FIELDS;
	TRY(list_and_read(options));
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
	COMMAND_CODE(flags, apply, run),
};
