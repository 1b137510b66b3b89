/* A command picks a source and a sink. Each is in cmd/NAME/, and listed in commands.def. */
#pragma once

#include "cli/options.h"
#include "pipeline/pipeline.h"

struct command {
	const char *name;
	const char *summary;
	const char *usage; /* What follows "pgflt NAME ". */
	const char *examples; /* Lines, each ending in a newline. */
	unsigned without; /* enum option_group: the common options that it doesn't take. */
	bool operands_are_files; /* So flags may follow them. Otherwise they are a command. */
	const struct flag *flags; /* Its own, which hide common ones of the same name. */
	const struct flag_advice *advice;
	/* Its settings start as zeros. Their first member must be a `struct options`. */
	size_t settings_size;
	struct error *(*apply)(void *settings, int id, const char *value);
	/* The caller closes the pipeline afterwards, and exits with its `exit_status`. */
	struct error *(*run)(void *settings, struct pipeline *pipeline);
};

#define COMMAND_CODE(own_flags, applier, runner) \
	.flags = (own_flags), .settings_size = sizeof(SETTINGS), .apply = (applier), .run = (runner)

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

enum { MAX_COMMAND_GROUPS = MAX_OPTION_GROUPS + 1 };

/* Ends with NULL. */
extern const struct command *const commands[];

/* Writes its own group of flags and the common ones that it takes. Gives how many. */
size_t command_groups(const struct command *command, void *settings,
		      struct flag_group groups[MAX_COMMAND_GROUPS]);

void help_overview(struct buffer *out);
void help_command(struct buffer *out, const struct command *command);
/* Every command, flag and field as JSON, for the man pages, the reference and the completions. */
void help_json(struct buffer *out);
