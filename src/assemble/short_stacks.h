/* The frames among which a fault's caller is sought: few, and none that may have been skipped. */
#pragma once

#include "assemble/resolver.h"

struct short_stacks;

/* Sets the fault's `stack` and `short_stack` from what was sampled. Its `site` must be set. */
void resolve_fault_stacks(struct resolver *resolver, struct process *process,
			  const struct callchain *sampled, struct fault *fault);
void short_stacks_destroy(struct short_stacks *stacks);
