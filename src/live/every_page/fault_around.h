/*
 * Switches fault-around off in a process that is stopped under ptrace. The kernel skips it under
 * userfaultfd write protection (Linux 6.7), and in a mapping that is split into single pages.
 */
#pragma once

#include "base/range.h"
#include "live/every_page/remote_call.h"

/* Why some pages can go unseen. */
enum obstacle {
	OBSTACLE_ARCHITECTURE = 1 << 0,
	OBSTACLE_UNREACHABLE = 1 << 1,
	OBSTACLE_SECCOMP = 1 << 2,
	OBSTACLE_MAPPING_LIMIT = 1 << 3,
	OBSTACLE_PTRACE = 1 << 4,
	OBSTACLE_SETUID = 1 << 5,
	OBSTACLE_ADVICE = 1 << 6,
	OBSTACLE_POPULATED = 1 << 7,
};

/* In memory that is shared with pgflt's main process. */
struct every_page_outcome {
	unsigned obstacles;
	bool any_treated;
	bool saw_the_end;
};

struct treated_range {
	struct range range;
	int split_by; /* The advice that every other page was given, or 0. */
	uint64_t origin; /* A page without that advice, from which they alternate. */
};

struct treated_space {
	int32_t pid;
	int userfaultfd; /* Made by the process, and held only here; or -1. */
	uint64_t instruction;
	bool is_ready; /* False before the command's own exec, and in a program out of reach. */
	VECTOR(struct treated_range) ranges;
};

/* One stopped thread of one process. */
struct treatment {
	struct treated_space *space;
	int32_t tid;
	stop_queue *deferred;
	struct every_page_outcome *outcome;
};

void fault_around_after_exec(const struct treatment *treatment);
void fault_around_after_fork(const struct treatment *treatment, const struct treated_space *parent);
/* `arguments` are those of the program's own call. */
void fault_around_after_mmap(const struct treatment *treatment, const uint64_t *arguments,
			     uint64_t start);
void fault_around_before_munmap(struct treated_space *space, const uint64_t *arguments);
void fault_around_after_madvise(const struct treatment *treatment, const uint64_t *arguments);
void fault_around_after_populating(const struct treatment *treatment, uint64_t start,
				   uint64_t size);
void fault_around_after_mremap(const struct treatment *treatment, const uint64_t *arguments,
			       long result);
void treated_space_clear(struct treated_space *space);
