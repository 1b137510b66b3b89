/*
 * An exited thread's fault counters are added to its process's, and a reaped process's to its
 * parent's cminflt and cmajflt. This is one such sum. Its growth across an exit, less the faults
 * known already, bounds the untraced faults that the task took after its last reading.
 */
#pragma once

#include "cmd/check/counters.h"

struct exited_counts;

/* A thread or a process whose counters went into such a sum. */
struct exited_task {
	struct exited_counts *exited; /* NULL if its counts went nowhere that can be read. */
	uint64_t absent_until_ns; /* It joined the sum after this time, */
	uint64_t present_from_ns; /* and by this one. UINT64_MAX if it never did. */
	struct counts known; /* It had at least these. */
	bool may_have_strayed; /* Its parent may have ended without waiting for it. */
	/* Set by exited_counts_settle: */
	size_t before; /* The readings of the sum just before and after that. */
	size_t after;
};

/* A stretch of time in which the sum read the same. */
struct exited_level {
	uint64_t first_ended_ns;
	uint64_t last_began_ns;
	struct counts counts;
};

struct exited_counts {
	struct exited_task *owner; /* The process, which takes the sum along when it goes. */
	VECTOR(struct exited_level) levels; /* The first is zero, from the beginning of time. */
	bool began_empty; /* The sum did begin at zero, so levels[0] is exact. */
	VECTOR(struct exited_task *) tasks;
	struct map residuals; /* What has been worked out, by the levels before and after. */
	size_t open_level; /* The last reading before every exit that no reading follows. */
};

/* The growth of the sum between two readings that known faults don't explain. */
struct exited_residual {
	struct counts known;
	struct counts unknown;
	size_t suspects; /* How many exited tasks it may belong to. */
	bool is_exact; /* `unknown` is all one thread's, and not merely a bound. */
	bool is_charged; /* For the caller, who is to count it once. */
};

void exited_counts_init(struct exited_counts *exited, struct exited_task *owner, bool begins_empty);
void exited_counts_free(struct exited_counts *exited);
void exited_counts_note(struct exited_counts *exited, const struct counter_reading *reading);
void exited_counts_add(struct exited_counts *exited, struct exited_task *exited_task);
/* Call it after the last add. It adds the sum's lower bound to its owner's `known`. */
void exited_counts_settle(struct exited_counts *exited);
/* Call it once every sum is settled. NULL where nothing bounds the task's last faults. */
struct exited_residual *exited_task_residual(const struct exited_task *exited_task);
