/* A command picks a source and a sink. Each is defined in cmd_NAME.c, and listed in commands.def.
 */
#pragma once

#include "cli/options.h"

struct command {
	const char *name;
	const char *summary;
	const char *usage; /* What follows "pgflt NAME ". */
	const char *examples; /* Lines, each ending in a newline. */
	unsigned option_groups; /* enum option_group */
	bool operands_are_files; /* So flags may follow them. Otherwise they are a command to
				    launch. */
	const struct flag *flags; /* Its own, which hide common ones of the same name. */
	/* Its settings start as zeros. Their first member must be a `struct options`. */
	size_t settings_size;
	struct error *(*apply)(void *settings, int id, const char *value);
	struct error *(*run)(void *settings, int *exit_status);
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

enum { MAX_COMMAND_GROUPS = MAX_OPTION_GROUPS + 1 };

/* Ends with NULL. */
extern const struct command *const commands[];

/* Writes its own group of flags and the common ones that it takes. Gives how many. */
size_t command_groups(const struct command *command, void *settings,
		      struct flag_group groups[MAX_COMMAND_GROUPS]);
