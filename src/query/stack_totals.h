/* Faults summed by call stack, still as ids: what profiles and flame graphs are made from. */
#pragma once

#include "classify/private_bytes.h"
#include "query/stack_weights.h"
#include "trace/trace.h"

struct stack_total {
	string_id comm;
	stack_id stack;
	site_id site; /* For a fault with no stack. */
	string_id region; /* From here on, all are 0 unless the totals are labelled. */
	uint32_t kind;
	uint32_t cause;
	string_id holder;
	string_id holder_call;
	string_id caller;
	string_id caller_source;
	string_id allocated_in;
	string_id allocated_source;
	uint64_t allocation_size;

	struct cost cost;
	struct private_bytes bytes; /* If they are labelled. */
};

struct stack_totals {
	struct sink sink; /* Feeds them. Destroying it does nothing. */
	struct trace *trace;
	bool labelled;
	struct table table;
	uint32_t recent;
	uint64_t without_stack;
	uint64_t faults;
	struct stack_weights weights;
};

void stack_totals_init(struct stack_totals *totals, struct trace *trace, bool labelled);
void stack_totals_free(struct stack_totals *totals);
/* Gives the id of the total that the fault went into. */
uint32_t stack_totals_add(struct stack_totals *totals, const struct fault *fault);

static inline const struct stack_total *stack_totals_at(const struct stack_totals *totals,
							uint32_t id)
{
	return table_at(&totals->table, id);
}

/* Whether some faults have stacks, so that the others need a frame that says they have none. */
static inline bool stack_totals_has_stacks(const struct stack_totals *totals)
{
	return totals->without_stack < totals->faults;
}

#define NO_STACK_FRAME "[no stack]"

/* A site's function; else its object, in brackets. Appends printable text. */
void frame_name(struct buffer *out, struct trace *trace, site_id site);
