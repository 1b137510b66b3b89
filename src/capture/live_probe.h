/* Answers the assembler's questions from /proc and /sys. */
#pragma once

#include "model/assembler.h"

struct live_probe {
	struct system_probe probe;
	struct trace *trace;
	struct map cgroups; /* From an id to one more than its path's string. */
};

void live_probe_init(struct live_probe *probe, struct trace *trace);
void live_probe_free(struct live_probe *probe);
