/* What unwinding must know of an instruction set. Registers go by their DWARF numbers. */
#pragma once

#include "trace/stack_sample.h"

enum { UNWIND_REGISTERS = 33, NO_REGISTER = 0xff, CALL_BYTES = 8 };

struct unwind_machine {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t register_count;
	uint8_t pc;
	uint8_t sp;
	uint8_t fp;
	uint8_t link; /* NO_REGISTER where a call pushes its return address. */
	const uint8_t *perf_numbers; /* For each register; NULL where they are the same. */
};

/* One frame's registers, and the part of the stack that was copied. */
struct unwind_state {
	const struct unwind_machine *machine;
	uint64_t registers[UNWIND_REGISTERS];
	uint64_t known;
	uint64_t stack_start;
	struct reader stack;
};

/* `arch` is as uname -m has it. NULL if pgflt can't unwind there. */
const struct unwind_machine *unwind_machine_for(const char *arch, bool is_32_bit);
/* perf's mask for all that unwinding may use, or for what following frame pointers does. */
uint64_t unwind_register_mask(const struct unwind_machine *machine, bool frame_pointers_only);
/* False if the sample lacks the program counter or the stack pointer. */
bool unwind_state_init(struct unwind_state *state, const struct unwind_machine *machine,
		       const struct stack_sample *sample);
/* Whether these bytes, which come just before some address, end with a call. */
bool unwind_ends_with_call(const struct unwind_machine *machine, const uint8_t code[CALL_BYTES]);
/* The same, for a call that names its target: how far that is from the address. */
bool unwind_direct_call(const struct unwind_machine *machine, const uint8_t code[CALL_BYTES],
			int64_t *distance);

static inline bool unwind_register(const struct unwind_state *state, uint64_t number,
				   uint64_t *value)
{
	if (number >= UNWIND_REGISTERS || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline void unwind_set_register(struct unwind_state *state, unsigned number, uint64_t value)
{
	state->registers[number] = state->machine->word_size == 4 ? (uint32_t)value : value;
	state->known |= UINT64_C(1) << number;
}

/* False outside the copy of the stack. */
static inline bool unwind_read(const struct unwind_state *state, uint64_t address, uint64_t *word)
{
	struct reader stack = state->stack;

	if (state->machine->word_size == 4) {
		reader_skip(&stack, (uint32_t)(address - state->stack_start));
		*word = reader_u32(&stack);
	} else {
		reader_skip(&stack, address - state->stack_start);
		*word = reader_u64(&stack);
	}
	return !stack.failed;
}
