/* Faults added up by process. They refer to no catalog, so memory stays flat for ever. */
#pragma once

#include "trace/fault.h"

enum { COMMAND_SIZE = 16 };

struct process_counts {
	int32_t pid; /* Or NO_PID. Only a sink that is `by_process` may rely on it. */
	const char *command; /* The process's name, not the thread's. Either is "" if unknown. */
	const char *cgroup;
	bool is_overflow; /* From whoever found no room to be told apart. */
	struct fault_counts counts;
	enum cause cause;
	uint64_t cause_ns; /* The part of this stall that slow faults with that cause had. */
};

struct counts_sink {
	/* The strings last only for the call. */
	void (*add)(struct counts_sink *sink, const struct process_counts *process);
	bool by_process;
	uint64_t interval_ns;
	/* A source that holds counts back adds them before it ticks at or past this time. */
	uint64_t due_ns;
};

void fault_counts_subtract(struct fault_counts *sum, const struct fault_counts *part);
/* One fault. `duration_ns` may be UNMEASURED. */
struct fault_counts fault_counts_of(enum fault_type type, uint64_t duration_ns, uint64_t weight);
uint64_t fault_counts_timed(const struct fault_counts *counts);
