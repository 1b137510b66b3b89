/* Turns events, in time order, into paired and resolved faults. Every raw source ends in one. */
#pragma once

#include "assemble/system_probe.h"
#include "trace/trace.h"

struct assembler;

struct assembler_options {
	struct system_probe *probe; /* NULL for a file. */
	const struct map *cgroups; /* A file's: by id, to a path's string. May be NULL. */
	bool sees_sleep; /* Context switches are among the events. */
	bool misses_completions; /* So an entry without one may have completed all the same. */
};

struct assembler *assembler_create(struct trace *trace, struct sink *next,
				   const struct assembler_options *options);
void assembler_destroy(struct assembler *assembler);

/* Faults and syscalls outside this window are dropped. At first it has no bounds. */
void assembler_set_window(struct assembler *assembler, uint64_t from_ns, uint64_t until_ns);
MUST_CHECK struct error *assembler_push(struct assembler *assembler, const struct event *event);
/* Reads a running process's state through the probe, unless that is known already. */
MUST_CHECK struct error *assembler_adopt(struct assembler *assembler, int32_t pid);
/* No event before `now_ns` will come, so hand over what is ready. */
MUST_CHECK struct error *assembler_advance(struct assembler *assembler, uint64_t now_ns);
/* Hands over the rest. A fault still open may yet complete, so its type is unknown. */
MUST_CHECK struct error *assembler_finish(struct assembler *assembler);

/* Visits each thread whose open fault began before `before_ns`, or only those that are asleep. */
void assembler_each_open(struct assembler *assembler, uint64_t before_ns, bool only_asleep,
			 task_fault_visitor *visit, void *context);
