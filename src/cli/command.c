#include "cli/command.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
	NULL,
};

size_t command_groups(const struct command *command, void *settings,
		      struct flag_group groups[MAX_COMMAND_GROUPS])
{
	groups[0] = (struct flag_group){ "Options", command->flags, command->apply, settings };
	return 1 + options_groups(settings, command->option_groups, groups + 1);
}
