/* Opens a command's output, and refuses one that would destroy an input or a recording. */
#include "base/file.h"
#include "base/text.h"
#include "live/program_files.h"
#include "live/session/session.h"
#include "pipeline/pipeline.h"

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;

	return path &&
	       (text_equal(path, "-") ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
	       file_is_same(file, &other);
}

/* The command's program, and any file that it is given, such as a script. */
static bool is_commands(char *const *words, const struct stat *file)
{
	AUTO_FREE char *program = words && *words ? program_files_find(*words) : NULL;

	for (; words && *words; words++)
		if (!text_equal(*words, "-") && is_at(file, *words))
			return true;
	return is_at(file, program);
}

static bool is_input(const struct options *options, const struct stat *file)
{
	const char *paths[] = { options->input, options->other_input, options->names.kallsyms,
				options->names.vmlinux };

	if (!S_ISREG(file->st_mode))
		return false;
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (is_at(file, paths[i]))
			return true;
	VECTOR_EACH(path, &options->target.also_evicted)
		if (is_at(file, *path))
			return true;
	return is_commands(options->operands, file);
}

static struct error *check_spared(const struct options *options, const struct output_file *file)
{
	const char *path = file->place.path;
	bool is_old = file->rules.keeps_old && file->draft;
	bool dooms_input = is_input(options, &file->doomed);

	if (dooms_input || is_input(options, &file->former))
		return error_remedy(error_new("writing %s would destroy the input%s", path,
					      is_old && dooms_input
						      ? ", to keep the last recording as .old"
						      : ""),
				    "give the output another name, with -o");
	if (!is_old && S_ISREG(file->doomed.st_mode) && input_is_trace(path))
		return error_remedy(
			error_new("will not write over %s, which holds a trace", path),
			"to read it, use -i in place of -o; to replace it, remove it first");
	return NULL;
}

static struct error *withdraw_draft(void *context)
{
	struct stream *stream = context;

	return output_file_withdraw_draft(&stream->file, stream->fd);
}

void pipeline_ready_output(struct pipeline *pipeline)
{
	struct stream *output = pipeline->output;
	const struct input *input = pipeline->input;

	if (!output)
		return;
	/* What can't be had again is worth more than the file that it replaces. */
	output->publishes_early = !input || !(input->is_seekable || input->is_folder);
	pipeline->trace->has_slow_output =
		!input && (output->is_terminal || lseek(output->fd, 0, SEEK_CUR) < 0);
	if (pipeline->live.session)
		session_on_start(pipeline->live.session, withdraw_draft, output);
}

struct error *pipeline_create_output(const struct options *options, const char *path,
				     struct output_rules rules, struct stream **created)
{
	struct stream *stream;

	rules.owner = options_owner(options);
	TRY(stream_create(path, &rules, &stream));

	struct error *error = check_spared(options, &stream->file);

	if (error)
		stream_abandon(stream);
	else
		*created = stream;
	return error;
}

struct error *pipeline_open_output(struct pipeline *pipeline, bool for_programs)
{
	const struct options *options = pipeline->options;

	if (options->output)
		return pipeline_create_output(options, options->output, (struct output_rules){ 0 },
					      &pipeline->output);

	bool launched = options->target.command && options->target.kind == TARGET_COMMAND;

	pipeline->output = stream_standard(launched ? STDERR_FILENO : STDOUT_FILENO);
	/* A remark would land in the middle of what a program is to parse. */
	pipeline->quiet |= launched && for_programs;
	return NULL;
}

struct error *pipeline_close_output(struct pipeline *pipeline, struct error *error)
{
	struct stream *output = pipeline->output;

	pipeline->output = NULL;
	return stream_close_after(output, error);
}
