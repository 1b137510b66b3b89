#include "query/stack_weights.h"

enum { SLOTS = 1 << 14 };

/* A thread's own stack is best. One with none yet goes by those of its name. */
enum scope { SCOPE_THREAD, SCOPE_COMMAND, SCOPES };

struct kept_stack {
	uint64_t key;
	stack_id stack;
	uint32_t type; /* Major faults aren't thinned, so theirs stand for no others. */
};

void stack_weights_free(struct stack_weights *weights)
{
	free(weights->latest);
}

stack_id stack_weights_choose(struct stack_weights *weights, const struct trace *trace,
			      const struct fault *fault)
{
	if (!fault->stack && (!weights->latest || !trace_lacks(trace, GAP_THINNED_STACKS)))
		return 0;
	weights->latest =
		weights->latest ?: memory_zeroed((size_t)SCOPES * SLOTS, sizeof(*weights->latest));
	for (size_t scope = 0; scope < SCOPES; scope++) {
		uint64_t owner = scope == SCOPE_THREAD
					 ? fault->task
					 : catalog_task(&trace->catalog, fault->task)->comm;
		uint64_t key = owner << 32 | fault->site;
		struct kept_stack *kept =
			&weights->latest[scope * SLOTS + (hash_word(key) + fault->type) % SLOTS];

		if (fault->stack)
			*kept = (struct kept_stack){ key, fault->stack, fault->type };
		else if (kept->stack && kept->key == key && kept->type == fault->type)
			return kept->stack;
	}
	return fault->stack;
}
