/* The start of a pipeline: a live capture or a file. Opening one describes it; running it delivers.
 */
#pragma once

#include "trace/sink.h"

enum stack_method { STACKS_NONE, STACKS_FRAME_POINTERS, STACKS_DWARF };

/* What a command will use. A source pays for no more than this, and may have less to give. */
struct needs {
	enum stack_method stacks;
	uint32_t max_stack;
	uint32_t stack_bytes; /* How much to copy for STACKS_DWARF; 0 to choose. */
	bool access; /* Reads told from writes even where only a tracepoint can. */
	bool refaults;
	bool release_callers; /* The code that gives pages up, beyond libc's wrapper. */
	bool source_lines;
	bool no_cgroup; /* Nothing will ask for that field. */
	bool no_memory; /* Nothing will ask for the address, nor for what depends on it. */
	bool paths; /* See kernel_path.h. */
	bool mappings; /* NOTICE_MAP. */
	bool inventory; /* The input is only being described, so it needn't hold faults. */
	bool details; /* The sample log's, where faults needn't be paired. */
	bool verbatim; /* Each fault sample as it was written: none is paired or left out. */
	bool syscalls; /* NOTICE_SYSCALL, */
	const char *syscall_names; /* for these alone, joined by commas; NULL for all. */
	/* The command drops other faults, so a source may too, if it still counts them. */
	enum fault_type only_type;
	uint64_t min_duration_ns;
};

struct source {
	/*
	 * Delivers until the input ends or the trace's `stop_requested` is set, then settles the
	 * totals that only it knows. It does not finish the sink.
	 */
	struct error *(*run)(struct source *source, struct sink *sink);
	void (*destroy)(struct source *source);
};

static inline void source_destroy(struct source *source)
{
	if (source)
		source->destroy(source);
}
