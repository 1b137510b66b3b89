/* Answers the assembler's questions from /proc and /sys. */
#pragma once

#include "assemble/assembler.h"

struct proc_probe {
	struct system_probe probe;
	struct trace *trace;
	struct holder holder;
	struct map cgroups; /* From an id to one more than its path's string. */
	struct map filesystems; /* By the minor number of a device of major 0. */
	uint64_t readings_paid_ns; /* When the time spent on reading maps will have been earned. */
};

void proc_probe_init(struct proc_probe *probe, struct trace *trace);
void proc_probe_free(struct proc_probe *probe);
