/* How to get from a frame at one address to its caller's, whichever table said so. */
#pragma once

#include "symbol/unwind/machine.h"

enum unwind_how {
	UNWIND_SAVED, /* On the stack, `offset` from the frame's canonical address (CFA). */
	UNWIND_FROM_CFA, /* The CFA plus `offset`. */
	UNWIND_FROM_REGISTER, /* Register `from` plus `offset`. */
	UNWIND_SAVED_AT_EXPRESSION,
	UNWIND_EXPRESSION,
};

struct unwind_value {
	uint8_t target; /* The caller's register that this gives. */
	uint8_t how; /* enum unwind_how */
	uint8_t from;
	uint8_t operation_count;
	int32_t offset;
	const void *operations; /* libdw's. */
};

struct unwind_rule {
	struct unwind_value cfa;
	uint8_t return_register;
	bool is_outermost;
	bool is_signal; /* Its "caller" was interrupted, and made no call. */
	bool has_frame_record; /* The frame pointer points at a frame record. */
	bool is_unsure; /* It may not hold in a prologue or an epilogue. */
	uint8_t count;
	struct unwind_value *values;
};

/* Gives a rule that is being made its room. */
#define UNWIND_RULE_WITH_ROOM                                     \
	{                                                         \
		.values = (struct unwind_value[UNWIND_REGISTERS]) \
		{                                                 \
			{                                         \
				0                                 \
			}                                         \
		}                                                 \
	}

static inline void unwind_rule_save(struct unwind_rule *rule, unsigned target, int32_t offset)
{
	rule->values[rule->count++] = (struct unwind_value){ .target = (uint8_t)target,
							     .how = UNWIND_SAVED,
							     .offset = offset };
}

/* The rule at a function's first instruction. `rule` must have room. */
void unwind_rule_at_entry(const struct unwind_machine *machine, struct unwind_rule *rule);
/* Turns the state into the caller's. False, with no change, if it can't be reached. */
bool unwind_rule_apply(const struct unwind_rule *rule, struct unwind_state *state);
