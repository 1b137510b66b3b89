/*
 * Bounds one thread's untraced ("hidden") faults: its counter in /proc, less its traced faults.
 * That never falls, so a reading is an upper bound before its time, and a lower bound after.
 */
#pragma once

#include "cmd/check/exited_counts.h"

/* A stretch of a thread's life that is judged. */
struct span {
	uint64_t from_ns;
	uint64_t until_ns; /* UINT64_MAX while it lasts. */
	task_id task;
	struct counts low_at_start; /* Bounds on the thread's hidden faults so far. */
	struct counts high_at_start; /* A high one is UNMEASURED until there is a reading. */
	struct counts low_at_end;
	struct counts high_at_end;
	uint64_t suspect_ns; /* How much of it hidden faults may have filled, */
	uint64_t suspect_until_ns; /* up to here. */
	uint64_t stall_ns; /* Of its traced faults, */
	bool has_untimed; /* unless some of them had no duration. */
};

struct waiting_reading {
	struct counter_reading reading;
	bool is_exiting;
	bool gave_high; /* The next two are set along with this. */
	uint64_t traced_before;
	uint64_t last_fault_ns;
};

/* All zeros is a thread that was there from the start. */
struct thread_bounds {
	uint64_t born_ns;
	uint64_t exit_ns;
	VECTOR(struct span) spans;
	/* Faults are delivered late, so a reading waits here for those that preceded it. */
	VECTOR(struct waiting_reading) waiting;
	struct counts traced;
	struct counts hidden; /* At least. */
	uint64_t last_fault_ns;
	uint64_t last_low_ns; /* When the latest reading that gave a lower bound ended. */
	uint64_t quiet_ns; /* Any further hidden fault began after this. */
	bool is_confused; /* Its counter and its events aren't of one and the same thread. */
	bool has_escaped; /* It lived on after its events ended. */
	struct exited_task exited_task;
};

/* UNMEASURED as `high` means that there is no bound. */
struct interval {
	uint64_t low;
	uint64_t high;
};

static inline uint64_t bound_add(uint64_t a, uint64_t b)
{
	return a > UNMEASURED - b ? UNMEASURED : a + b;
}

void thread_bounds_free(struct thread_bounds *bounds);
void thread_bounds_open_span(struct thread_bounds *bounds, task_id task, uint64_t from_ns);
/* Ends the span that is open, if there is one. */
void thread_bounds_close_span(struct thread_bounds *bounds, uint64_t time_ns);
/* The span that holds that moment, or NULL. */
struct span *thread_bounds_span_at(struct thread_bounds *bounds, uint64_t time_ns);

void thread_bounds_add_reading(struct thread_bounds *bounds,
			       const struct thread_counters *counters);
void thread_bounds_add_fault(struct thread_bounds *bounds, const struct fault *fault);
/* Faults with no event that a system call is known to have made. They count as traced here. */
void thread_bounds_add_call(struct thread_bounds *bounds, uint64_t began_ns, uint64_t ended_ns,
			    struct counts counts);
/* Every fault that ended before `time_ns` has been added. */
void thread_bounds_advance(struct thread_bounds *bounds, uint64_t time_ns);
/* The trace ended at `end_ns`, and there is nothing more to add. */
void thread_bounds_finish(struct thread_bounds *bounds, uint64_t end_ns);

/* The span's hidden faults, once the exited counts are settled. Completes `suspect_ns` too. */
void thread_bounds_hidden_in(struct thread_bounds *bounds, struct span *span,
			     struct interval hidden[COUNT_KINDS]);
