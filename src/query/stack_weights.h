/*
 * Where stacks were thinned, each one that was kept stands for the faults that follow it at the
 * same instruction, until the next. That weights it by how much was thinned just then, whether by a
 * period or by a full ring, and leaves every other sum exact. It is for sums, never for one fault.
 */
#pragma once

#include "trace/trace.h"

/* Start with zeros. */
struct stack_weights {
	struct kept_stack *latest;
};

void stack_weights_free(struct stack_weights *weights);
/* The stack to count a fault under: its own, else the one that stands for it, else 0. */
stack_id stack_weights_choose(struct stack_weights *weights, const struct trace *trace,
			      const struct fault *fault);
