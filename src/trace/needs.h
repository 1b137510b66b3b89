/* What a command will use. A source pays for no more than this, and may have less to give. */
#pragma once

#include "trace/fault.h"

enum need {
	/* The pipeline derives these from the sink's fields: see query/fields.def. */
	NEED_CGROUP = 1 << 0,
	NEED_MEMORY = 1 << 1, /* The address, and what is mapped there. */
	NEED_KINDS = 1 << 2, /* Without this, the classifier doesn't run. */
	NEED_REFAULTS = 1 << 3,
	NEED_ACCESS = 1 << 4, /* Reads told from writes even where only a tracepoint can. */
	NEED_RELEASE_CALLERS = 1 << 5, /* The code that gives pages up, beyond libc's wrapper. */
	NEED_SOURCE_LINES = 1 << 6,
	NEED_STACKS = 1 << 7,
	NEED_CALLERS = 1 << 16, /* Enough of each stack to reach the user's own code. */
	/* A sink asks for these itself, since they are no field of a fault. */
	NEED_MAPPINGS = 1 << 8, /* NOTICE_MAP. */
	NEED_SYSCALLS = 1 << 9, /* NOTICE_SYSCALL. */
	NEED_PATHS = 1 << 10, /* See kernel_path.h. */
	NEED_SAMPLE_DETAILS = 1 << 11, /* The sample log's, where faults needn't be paired. */
	NEED_RAW_SAMPLES = 1 << 12, /* Each sample as it was written: none is paired or left out. */
	NEED_ANY_INPUT =
		1 << 13, /* The input is only being described, so it needn't hold faults. */
	NEED_EVERY_STACK = 1 << 14, /* Where DWARF's copies are thinned, frame pointers stand in. */
	NEED_KERNEL_MODE = 1 << 15, /* It has no use for a live run that sees only user mode. */
};

enum stack_method { STACKS_NONE, STACKS_FRAME_POINTERS, STACKS_DWARF };

struct needs {
	uint32_t wanted; /* enum need */
	enum stack_method stacks; /* With NEED_STACKS, frame pointers unless the user chose. */
	uint32_t max_stack;
	uint32_t stack_bytes; /* How much to copy for STACKS_DWARF; 0 to choose. */
	bool no_callers; /* The user gave them up, whatever the fields. */
	char *skipped; /* Globs, a line each, for code that is never the caller; or NULL. */
	const char *syscall_names; /* Joined by commas; NULL for all. */
	/* The command drops other faults, so a source may too, if it still counts them. */
	enum fault_type only_type;
	uint64_t min_duration_ns;
};
