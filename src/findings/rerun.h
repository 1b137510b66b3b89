/* Fixes that run the traced command again, as lines for a shell. */
#pragma once

#include "findings/findings.h"

/* Whether a command was launched. */
bool rerun_is_known(const struct trace *trace);
/* That command, with words to be replaced for what is unknown or hidden. The caller frees it. */
char *rerun_command(const struct trace *trace);
/* Gives the findings that have variables their fix: one line that sets them all. */
void rerun_with_variables(const struct trace *trace, struct finding *findings, size_t count);
