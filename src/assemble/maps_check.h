/*
 * Checks faults against /proc/PID/maps, where the input misses changes such as mremap. A fault that
 * a reading disputes is held until the events catch up, since one of them may explain it.
 */
#pragma once

#include "assemble/resolver.h"

/* Set `resolver` and `reorder`, and leave the rest at zero. */
struct maps_checker {
	struct resolver *resolver;
	struct reorder_buffer *reorder;
	struct maps_check *first; /* Oldest first. */
	struct maps_check *last;
	size_t held;
	uint64_t nameless; /* Faults that it has passed on with no mapping. */
};

/* Gives the fault to the reorder buffer, now or once a reading of /proc has settled it. */
void maps_checker_take(struct maps_checker *maps_checker, struct thread *thread, reorder_slot place,
		       const struct fault *fault);
/* Applies the readings that were made before `now_ns`. */
void maps_checker_advance(struct maps_checker *maps_checker, uint64_t now_ns);
/* The process's address space is about to go, so a reading may be of the one that follows. */
void maps_checker_drop(struct maps_checker *maps_checker, struct process *process);
/* Says why, if many faults were left with no mapping. */
void maps_checker_explain(const struct maps_checker *maps_checker);
/* For a holder. */
void maps_checker_keep(const struct maps_checker *maps_checker, struct trace *trace);
