#include "base/stream.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/messages.h"

#include <fcntl.h>
#include <malloc.h>

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
};

static _Noreturn void out_of_memory(size_t wanted)
{
	static const char text[] = "pgflt: out of memory\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(STATUS_OWN_FAILURE);
}

static void prepare_process(void)
{
	memory_on_exhaustion(out_of_memory);
	/* A closed standard descriptor must not be reused for a file, yet stays closed for a
	 * launched command. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
#ifdef M_TRIM_THRESHOLD
	/* Otherwise each chunk copied from a ring is given back to the kernel and faulted in again.
	 */
	mallopt(M_MMAP_THRESHOLD, 8 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

static struct error *print_overview(void)
{
	struct stream *out = stream_standard(STDOUT_FILENO);

	buffer_text(&out->buffer, "pgflt traces page faults: which code, which memory, how long, "
				  "and why.\n\nusage: pgflt COMMAND [OPTIONS]\n\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		buffer_format(&out->buffer, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	buffer_text(&out->buffer, "\nStart with:  pgflt trace -- ls\nEach command has --help.\n");
	return stream_close(out);
}

static struct error *print_version(void)
{
	struct stream *out = stream_standard(STDOUT_FILENO);

	buffer_text(&out->buffer, "pgflt " PGFLT_VERSION "\nfeatures: " PGFLT_FEATURES "\n");
	return stream_close(out);
}

static struct error *print_help(const struct command *command, const struct flag_group *groups,
				size_t count)
{
	struct stream *out = stream_standard(STDOUT_FILENO);

	buffer_format(&out->buffer, "%s\n\nusage: pgflt %s %s\n", command->summary, command->name,
		      command->usage);
	flags_help(&out->buffer, groups, count);
	buffer_format(&out->buffer, "\nExamples:\n%s", command->examples);
	return stream_close(out);
}

static struct error *run_command(const struct command *command, char **words,
				 const char *invocation, int *status)
{
	AUTO_FREE void *settings = memory_zeroed(1, command->settings_size);
	struct options *options = settings;
	struct flag_group groups[MAX_OPTION_GROUPS + 1] = { { "Options", command->flags,
							      command->apply, settings } };
	size_t count = 1 + options_groups(options, command->option_groups, groups + 1);

	options_init(options);
	options->invocation = invocation;
	options->operands = words;

	struct error *error = flags_parse(groups, count, words, command->operands_are_files);

	if (!error)
		error = options->help ? print_help(command, groups, count)
				      : command->run(settings, status);
	options_free(options);
	return error;
}

static struct error *dispatch(char **words, int *status)
{
	AUTO_FREE char *invocation = text_command_line(words);
	const char *name = words[0] ? words[1] : NULL;
	char *help[] = { (char[]){ "--help" }, NULL };
	char **arguments = name ? words + 2 : help;

	if (!name) {
		*status = STATUS_OWN_FAILURE;
		return print_overview();
	}
	if (text_equal(name, "--version") || text_equal(name, "-V") || text_equal(name, "version"))
		return print_version();
	if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
		if (!words[2])
			return print_overview();
		name = words[2];
		arguments = help;
	}

	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (text_equal(commands[i]->name, name))
			return run_command(commands[i], arguments, invocation, status);
		suggestion_consider(&suggestion, commands[i]->name);
	}

	struct error *error = error_new("there is no command '%s'", name);

	return suggestion.best ? error_remedy(error, "did you mean %s?", suggestion.best)
			       : error_remedy(error, "pgflt --help lists the commands");
}

int main(int argc, char **argv)
{
	int status = 0;

	prepare_process();

	struct error *error = dispatch(argv, &status);

	return error ? message_failure(error) : status;
}
