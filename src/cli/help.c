#include "cli/command.h"

#include "render/values.h"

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
	return 1 + options_groups(settings, command->without, groups + 1);
}

void help_overview(struct buffer *out)
{
	buffer_text(out,
		    "pgflt traces page faults: which code, which memory, how long, and why.\n\n"
		    "usage: pgflt COMMAND [OPTIONS]\n\n");
	for (const struct command *const *command = commands; *command; command++)
		buffer_format(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	buffer_text(out, "\nStart with:  pgflt trace -- ls\nEach command has --help.\n");
}

void help_command(struct buffer *out, const struct command *command)
{
	struct flag_group groups[MAX_COMMAND_GROUPS];
	size_t count = command_groups(command, NULL, groups);

	buffer_format(out, "%s\n\nusage: pgflt %s %s\n", command->summary, command->name,
		      command->usage);
	flags_help(out, groups, count);
	buffer_format(out, "\nExamples:\n%s", command->examples);
}

static void add_flags(struct buffer *out, const struct command *command)
{
	struct flag_group groups[MAX_COMMAND_GROUPS];
	size_t count = command_groups(command, NULL, groups);

	for (const struct flag_group *group = groups; group < groups + count; group++) {
		for (const struct flag *flag = group->flags; flag && flag->names; flag++) {
			json_object(out, NULL);
			json_text(out, "group", group->title);
			json_text(out, "names", flag->names);
			json_text(out, "value", flag->value);
			json_text(out, "help", flag->help);
			json_end_object(out);
		}
	}
}

void help_json(struct buffer *out)
{
	json_begin(out);
	json_array(out, "commands");
	for (const struct command *const *command = commands; *command; command++) {
		json_object(out, NULL);
		json_text(out, "name", (*command)->name);
		json_text(out, "summary", (*command)->summary);
		json_text(out, "usage", (*command)->usage);
		json_text(out, "examples", (*command)->examples);
		json_array(out, "flags");
		add_flags(out, *command);
		json_end_array(out);
		json_end_object(out);
	}
	json_end_array(out);
	json_array(out, "fields");
	for (size_t i = 0; i < FIELDS; i++)
		json_text(out, NULL, fields[i].name);
	json_end_array(out);
	json_end(out);
}
