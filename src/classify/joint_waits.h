/* Finds the threads that fault on one page at the same time. Each takes a fault of its own. */
#pragma once

#include "trace/trace.h"

/* The latest faults, in a table of fixed size. Start with zeros. */
struct joint_waits {
	struct wait_table *table;
};

void joint_waits_free(struct joint_waits *waits);
void joint_waits_add(struct joint_waits *waits, const struct task *task, uint64_t page,
		     const struct fault *fault);
/* For a fault on a page that has faulted before: joint, doubtful without durations, or certain. */
enum recurrence joint_waits_judge(const struct joint_waits *waits, const struct task *task,
				  uint64_t page, const struct fault *fault);
