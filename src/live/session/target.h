/* What to trace live, and how. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

typedef VECTOR(int32_t) id_list;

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
	const char *cgroup;
	const char *cpus; /* A list such as "0,2-3"; NULL for all. */
	bool no_inherit;
	bool cold;
	bool every_page;
	VECTOR(const char *) also_evicted; /* Files and folders. */
	bool command_output_to_stderr; /* Standard output is taken by binary results. */
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 for no limit. */
};

enum engine { ENGINE_DEFAULT, ENGINE_PERF, ENGINE_BPF };

struct capture_options {
	enum engine engine;
	uint32_t ring_pages; /* 0 to choose. */
	uint32_t period; /* Keep one fault in this many. */
	bool light;
	/* If set, faults are added up into this, and the source's sink gets only ticks and losses.
	 */
	struct counts_sink *counts_sink;
	bool faults_on_perf; /* Where tallies would come from perf's rings, deliver faults instead.
			      */
};
