#include "base/file.h"
#include "base/memory_cap.h"
#include "base/suggestion.h"
#include "base/temporary.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/messages.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

static _Noreturn void out_of_memory(size_t wanted)
{
	char text[200] = "pgflt: out of memory\n";

	if (memory_cap_reached())
		snprintf(text, sizeof(text),
			 "pgflt: this input needs more memory than the limit of %s\n"
			 "  to allow more, set PGFLT_MAX_MEMORY to a size, or to 0 for no limit\n",
			 show_size(memory_cap_reached()).text);
	(void)!write(STDERR_FILENO, text, strlen(text));
	temporary_remove_all();
	_exit(STATUS_OWN_FAILURE);
}

static void prepare_process(void)
{
	memory_on_exhaustion(out_of_memory);
	/* Keep a closed standard descriptor from being reused. It stays closed for a command. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
#ifdef M_TRIM_THRESHOLD
	/* Otherwise malloc gives each copied ring back to the kernel, and faults it in again. */
	mallopt(M_MMAP_THRESHOLD, 8 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

static const char *long_name(const char *word)
{
	struct flag_group groups[MAX_COMMAND_GROUPS];
	const char *name = NULL;

	for (const struct command *const *command = commands; *command && !name; command++)
		name = flags_long_name(groups, command_groups(*command, NULL, groups), word);
	return name;
}

static struct error *run_command(const struct command *command, char **words,
				 const char *invocation, struct buffer *text, int *status)
{
	AUTO_FREE void *settings = memory_zeroed(1, command->settings_size);
	struct options *options = settings;
	struct flag_group groups[MAX_COMMAND_GROUPS];
	struct pipeline pipeline = { 0 };
	size_t count = command_groups(command, settings, groups);

	options_init(options);
	options->invocation = invocation;
	options->operands = words;

	struct error *error = flags_parse(
		groups, count, words,
		&(struct flag_parsing){ command->operands_are_files, long_name, command->advice });

	if (!error && options->help)
		help_command(text, command);
	else if (!error)
		error = command->run(settings, &pipeline);
	*status = pipeline.exit_status;
	pipeline_close(&pipeline);
	options_free(options);
	return error;
}

static struct error *find_command(const char *name, const struct command **found)
{
	struct suggestion suggestion = { .typed = name };
	const struct command *const *command = commands;

	do {
		*found = *command;
		if (text_equal((*command)->name, name))
			return NULL;
		suggestion_consider(&suggestion, (*command)->name);
	} while (*++command);

	struct error *error = error_new("there is no command '%s'", name);

	return suggestion.best ? error_remedy(error, "did you mean %s?", suggestion.best)
			       : error_remedy(error, "pgflt --help lists the commands");
}

/* `text` is for what pgflt says about itself. */
static struct error *dispatch(char **words, struct buffer *text, int *status)
{
	AUTO_FREE char *invocation = text_command_line(words);
	const char *name = words[0] ? words[1] : NULL;
	const struct command *command = NULL;
	bool help = name && (text_equal(name, "--help") || text_equal(name, "-h") ||
			     text_equal(name, "help"));

	if (!name || (help && !words[2])) {
		*status = name ? 0 : STATUS_OWN_FAILURE;
		help_overview(text);
	} else if (help) {
		TRY(find_command(words[2], &command));
		help_command(text, command);
	} else if (text_equal(name, "--help=json")) {
		help_json(text);
	} else if (text_equal(name, "--version") || text_equal(name, "-V") ||
		   text_equal(name, "version")) {
		buffer_text(text, "pgflt " PGFLT_VERSION "\nfeatures: " PGFLT_FEATURES "\n");
	} else {
		TRY(find_command(name, &command));
		return run_command(command, words + 2, invocation, text, status);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	AUTO_BUFFER text = { 0 };
	int status = 0;

	prepare_process();

	struct error *error =
		dispatch(argv, &text, &status)
			?: file_write_all(STDOUT_FILENO, "standard output", text.bytes, text.size);

	return error ? message_failure(error) : status;
}
