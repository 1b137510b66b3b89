/* What pgflt says about itself. */
#pragma once

#include "cli/command.h"

void help_overview(struct buffer *out);
void help_command(struct buffer *out, const struct command *command);
/* Every command, flag and field as JSON, from which the man pages and the completions are made. */
void help_json(struct buffer *out);
