/*
 * Switches fault-around off in the file mappings of a process that is stopped under ptrace. The
 * kernel does without it in a mapping that a userfaultfd write-protects, even with no page
 * protected (Linux 6.7), and never maps beyond one mapping, so splitting that into single pages
 * works too.
 */
#pragma once

#include "capture/remote_call.h"
#include "model/address_space.h"

/* Why some pages can go unseen. */
enum obstacle {
	OBSTACLE_ARCHITECTURE = 1 << 0,
	OBSTACLE_UNREACHABLE = 1 << 1,
	OBSTACLE_SECCOMP = 1 << 2,
	OBSTACLE_MAPPING_LIMIT = 1 << 3,
	OBSTACLE_PTRACE = 1 << 4,
	OBSTACLE_SETUID = 1 << 5,
};

/* In memory that is shared with pgflt's main process. */
struct every_page_outcome {
	unsigned obstacles;
	bool any_treated;
};

struct treated_range {
	struct range range;
	bool is_split;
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
/* `fd` is the descriptor that was mapped, or -1. */
void fault_around_after_mmap(const struct treatment *treatment, uint64_t start, uint64_t size,
			     int fd);
void fault_around_after_munmap(const struct treatment *treatment, uint64_t start, uint64_t size);
void fault_around_after_mremap(const struct treatment *treatment, const uint64_t *arguments,
			       long result);
void treated_space_clear(struct treated_space *space);
