/* What to trace live, and how. */
#pragma once

#include "base/id_list.h"
#include "linux/users.h"
#include "trace/origin.h"
#include "trace/process_counts.h"

#include <stdbool.h>
#include <stdint.h>

enum target_kind {
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_THREADS,
	TARGET_USER,
	TARGET_CGROUP,
	TARGET_MACHINE,
};

struct target {
	enum target_kind kind;
	char **command; /* With any kind but TARGET_COMMAND, it only sets how long. May be NULL. */
	id_list ids; /* Processes or threads. */
	const char *user;
	struct user run_as; /* Who the command runs as, if not as pgflt does. */
	const char *cgroup;
	const char *cpus; /* A list such as "0,2-3"; NULL for all. */
	bool descendants; /* The processes' existing children too, and theirs. */
	bool no_inherit;
	bool cold;
	bool every_page;
	bool allocations;
	int (*exec)(const struct target *target); /* In place of execvp, if set. Gives an errno. */
	VECTOR(const char *) also_evicted; /* Files and folders. */
	bool command_output_to_stderr; /* Standard output is taken by binary results. */
	int terminal_stand_in; /* Gets what the command would print over pgflt's screen; or 0. */
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 for no limit. */
};

/* The `enum privilege` bits that tracing it takes. */
uint32_t target_privileges(const struct target *target);

enum path_method { PATH_AUTOMATIC, PATH_FUNCTION_GRAPH, PATH_TRACEPOINTS };

struct capture_options {
	enum engine engine;
	uint32_t ring_pages; /* 0 to choose. */
	uint32_t period; /* Keep one fault in this many. */
	bool light;
	bool no_causes;
	enum path_method path_method;
	/* If set, faults are added up into this, and the sink gets only ticks and losses. */
	struct counts_sink *counts_sink;
	bool faults_on_perf; /* Where those counts would come from perf's rings, deliver faults. */
	bool may_poll_proc; /* Where the kernel refuses to trace, take the counts from /proc. */
};
