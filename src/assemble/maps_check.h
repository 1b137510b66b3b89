/*
 * Checks faults against /proc, where the input misses changes such as mremap. A reading is always
 * later than the fault that prompts it, so a fault that it disputes is held until the input reaches
 * the reading. Only then is it known whether an announced change explains the difference.
 */
#pragma once

#include "assemble/resolver.h"

/* Set `placer` and `sequencer`, and leave the rest at zero. */
struct rechecker {
	struct placer *placer;
	struct sequencer *sequencer;
	struct recheck *first; /* Oldest first. */
	struct recheck *last;
	size_t held;
	uint64_t nameless; /* Faults that it has passed on with no mapping. */
};

/* Gives the fault to the sequencer, now or once a reading has settled it. */
void rechecker_take(struct rechecker *rechecker, struct thread *thread, ticket place,
		    const struct fault *fault);
/* Applies the readings that were made before `now_ns`. */
void rechecker_advance(struct rechecker *rechecker, uint64_t now_ns);
/* The process's address space is about to go, so a reading may be of the one that follows. */
void rechecker_drop(struct rechecker *rechecker, struct process *process);
/* Says why, if many faults were left with no mapping. */
void rechecker_explain(const struct rechecker *rechecker);
