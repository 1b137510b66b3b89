/* Opens a command's output, and refuses one that would destroy an input, or what may be one. */
#include "base/file.h"
#include "base/text.h"
#include "live/session/program_files.h"
#include "live/session/session.h"
#include "pipeline/pipeline.h"

#if HAVE_ZLIB
#include <zlib.h>
#endif

enum { HEAD_BYTES = 1024 }; /* More than deflate's tables take. */

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;

	return path &&
	       (text_equal(path, "-") ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
	       file_is_same(file, &other);
}

/* Whole, or as in -fFILE, if=FILE, @FILE or --load=FILE,FILE:FILE. */
static bool is_named_in(const char *word, const struct stat *file)
{
	if (word[0] == '-' && word[1] && is_at(file, word + 2))
		return true;
	for (size_t length;; word += length + 1) {
		length = strcspn(word, "=,:@");

		AUTO_FREE char *piece = string_format("%.*s", (int)length, word);

		if (is_at(file, word) || is_at(file, piece))
			return true;
		if (!word[length])
			return false;
	}
}

/* The command's program, its standard input, and any file that it is given, such as a script. */
static bool is_commands(char *const *words, const struct stat *file)
{
	if (!words || !*words)
		return false;

	AUTO_FREE char *program = program_files_find(*words);

	for (; *words; words++)
		if (is_named_in(*words, file))
			return true;
	return is_at(file, program) || is_at(file, "-");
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
	VECTOR_EACH(path, &options->inputs)
		if (is_at(file, *path))
			return true;
	VECTOR_EACH(path, &options->target.also_evicted)
		if (is_at(file, *path))
			return true;
	return is_commands(options->operands, file);
}

/* Whether it is gzip that unpacks as pprof.c begins a profile. */
static bool is_own_profile(char *head)
{
#if HAVE_ZLIB
	uint8_t start[3] = { 0 };
	z_stream gzip = { .next_in = (Bytef *)head,
			  .avail_in = HEAD_BYTES,
			  .next_out = start,
			  .avail_out = sizeof(start) };

	if (inflateInit2(&gzip, 16 + MAX_WBITS) == Z_OK) {
		inflate(&gzip, Z_SYNC_FLUSH);
		inflateEnd(&gzip);
	}
	return memcmp(start, "\n\4\b", sizeof(start)) == 0;
#else
	return false;
#endif
}

/* What a file is, if pgflt writes none such. Which of them a trace names is known too late. */
static const char *foreign_kind(int folder, const char *name, bool packed_too)
{
	static const char packed[][5] = { "\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zX", "BZh",
					  "\x04\x22\x4d\x18" }; /* gzip, zstd, xz, bzip2, lz4 */
	AUTO_CLOSE int fd = file_open_stored(folder, name);
	char head[HEAD_BYTES + 1] = "";

	if (fd < 0 || read(fd, head, HEAD_BYTES) <= 0)
		return NULL;
	if (text_starts(head, "\177ELF") || text_starts(head, "#!"))
		return "a program or a library";
	if (text_matches_any("perf-[0-9]*.map,kallsyms", name))
		return "a list of symbols";
	for (size_t i = 0; packed_too && i < COUNT_OF(packed); i++)
		if (text_starts(head, packed[i]) && !is_own_profile(head))
			return "compressed, and may hold a trace";
	return NULL;
}

static struct error *spare(const char *path, const char *suffix, const char *kind)
{
	return kind ? error_remedy(
			      error_new("will not write over %s%s, which is %s", path, suffix,
					kind),
			      "give the output another name, with -o, or remove that file first")
		    : NULL;
}

static struct error *check_spared(const struct options *options, const struct output_file *file)
{
	const struct destination *place = &file->place;
	const char *path = place->path;
	bool is_old = file->rules.keeps_old && file->draft;
	bool dooms_input = is_input(options, &file->doomed);

	if (dooms_input || is_input(options, &file->former))
		return error_remedy(error_new("writing %s would destroy the input%s", path,
					      is_old && dooms_input
						      ? ", to keep the last recording as .old"
						      : ""),
				    "give the output another name, with -o");
	if (is_old && S_ISREG(file->doomed.st_mode)) {
		AUTO_FREE char *old = string_format("%s.old", place->name);

		TRY(spare(path, ".old", foreign_kind(place->folder, old, false)));
	}
	if (!S_ISREG(is_old ? file->former.st_mode : file->doomed.st_mode))
		return NULL;
	if (!is_old && input_is_trace(path))
		return error_remedy(
			error_new("will not write over %s, which holds a trace", path),
			"to read it, use -i in place of -o; to replace it, remove it first");
	return spare(path, "",
		     input_is_part(path) ? "part of a trace"
					 : foreign_kind(place->folder, place->name, !is_old));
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

static int standard_output_of(const struct options *options)
{
	bool launched = options->target.command && options->target.kind == TARGET_COMMAND;

	return launched && !options->output ? STDERR_FILENO : STDOUT_FILENO;
}

bool pipeline_output_is_terminal(const struct options *options)
{
	return (!options->output || text_equal(options->output, "-")) &&
	       isatty(standard_output_of(options));
}

struct error *pipeline_open_output(struct pipeline *pipeline, bool for_programs)
{
	const struct options *options = pipeline->options;

	if (options->output)
		return pipeline_create_output(options, options->output, (struct output_rules){ 0 },
					      &pipeline->output);

	int fd = standard_output_of(options);

	pipeline->output = stream_standard(fd);
	/* A remark would land in the middle of what a program is to parse. */
	pipeline->quiet |= fd == STDERR_FILENO && for_programs;
	return NULL;
}

struct error *pipeline_close_output(struct pipeline *pipeline, struct error *error)
{
	struct stream *output = pipeline->output;

	pipeline->output = NULL;
	return stream_close_after(output, error);
}
