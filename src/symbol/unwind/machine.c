#include "symbol/unwind/machine.h"

#include "base/text.h"

#include <elf.h>

static const uint8_t x86_64_numbers[] = {
	0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8
};
static const uint8_t x86_32_numbers[] = { 0, 2, 3, 1, 7, 6, 4, 5, 8 };

static const struct unwind_machine x86_64 = { EM_X86_64, 8, 17,		 16,
					      7,	 6, NO_REGISTER, x86_64_numbers };
static const struct unwind_machine x86_32 = { EM_386, 4, 9, 8, 4, 5, NO_REGISTER, x86_32_numbers };
static const struct unwind_machine arm64 = { EM_AARCH64, 8, 33, 32, 31, 29, 30, NULL };
static const struct unwind_machine arm32 = { EM_ARM, 4, 16, 15, 13, 11, 14, NULL };

const struct unwind_machine *unwind_machine_for(const char *arch, bool is_32_bit)
{
	if (!arch)
		return NULL;
	if (text_equal(arch, "x86_64"))
		return is_32_bit ? &x86_32 : &x86_64;
	if (arch[0] == 'i' && text_ends(arch, "86"))
		return &x86_32;
	if (text_equal(arch, "aarch64") || text_equal(arch, "arm64"))
		return is_32_bit ? &arm32 : &arm64;
	return text_starts(arch, "arm") ? &arm32 : NULL;
}

static uint64_t perf_bit(const struct unwind_machine *machine, unsigned number)
{
	if (number == NO_REGISTER)
		return 0;
	return UINT64_C(1) << (machine->perf_numbers ? machine->perf_numbers[number] : number);
}

static uint64_t frame_registers(const struct unwind_machine *machine)
{
	return perf_bit(machine, machine->pc) | perf_bit(machine, machine->sp) |
	       perf_bit(machine, machine->fp) | perf_bit(machine, machine->link);
}

uint64_t unwind_register_mask(const struct unwind_machine *machine, bool frame_pointers_only)
{
	enum { THUMB_FP = 7 };
	uint64_t mask = frame_registers(machine);

	if (!machine->perf_numbers)
		mask |= frame_registers(&arm32) | perf_bit(&arm32, THUMB_FP);
	for (unsigned i = 0; i < machine->register_count && !frame_pointers_only; i++)
		mask |= perf_bit(machine, i);
	return mask;
}

bool unwind_state_init(struct unwind_state *state, const struct unwind_machine *machine,
		       const struct stack_sample *sample)
{
	struct reader registers = sample->registers;
	uint64_t words[64];
	uint64_t pc;

	for (uint64_t mask = sample->register_mask; mask; mask &= mask - 1)
		words[__builtin_ctzll(mask)] = reader_u64(&registers);
	state->machine = machine;
	state->known = 0;
	state->stack = sample->bytes;
	for (unsigned i = 0; i < machine->register_count; i++)
		if (sample->register_mask & perf_bit(machine, i))
			unwind_set_register(state, i, words[__builtin_ctzll(perf_bit(machine, i))]);
	return !registers.failed && unwind_register(state, machine->pc, &pc) &&
	       unwind_register(state, machine->sp, &state->stack_start);
}

static bool x86_ends_with_call(const uint8_t *end)
{
	enum { DIRECT = 0xe8, DIRECT_SIZE = 5, INDIRECT = 0xff };

	if (end[-DIRECT_SIZE] == DIRECT)
		return true;
	/* An indirect call's operand takes from one byte to six. */
	for (int size = 2; size < CALL_BYTES; size++)
		if (end[-size] == INDIRECT && (end[1 - size] >> 3 & 7) == 2)
			return true;
	return false;
}

bool unwind_ends_with_call(const struct unwind_machine *machine, const uint8_t code[CALL_BYTES])
{
	/* ARM's instructions are little-endian whatever its data are. */
	struct reader last = { code + CALL_BYTES - 4, 4, HOST_IS_BIG_ENDIAN, false };
	uint32_t word = reader_u32(&last);

	if (machine == &arm64) /* BL; BLR; BLRAA and its kin. */
		return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
	if (machine == &arm32) /* BL, BLX label and BLX register; then the same in Thumb. */
		return (word & 0x0f000000) == 0x0b000000 || (word & 0xfe000000) == 0xfa000000 ||
		       (word & 0x0ffffff0) == 0x012fff30 || (word & 0xc000f800) == 0xc000f000 ||
		       (word & 0xff870000) == 0x47800000;
	return x86_ends_with_call(code + CALL_BYTES);
}

static int64_t sign_extended(uint32_t value, unsigned bits)
{
	int64_t sign = INT64_C(1) << (bits - 1);

	return ((value & (sign * 2 - 1)) ^ sign) - sign;
}

bool unwind_direct_call(const struct unwind_machine *machine, const uint8_t code[CALL_BYTES],
			int64_t *distance)
{
	struct reader last = { code + CALL_BYTES - 4, 4, HOST_IS_BIG_ENDIAN, false };
	uint32_t word = reader_u32(&last);

	if (machine == &arm64) { /* BL */
		*distance = sign_extended(word, 26) * 4 - 4;
		return word >> 26 == 0x25;
	}
	if (machine != &arm32) {
		*distance = sign_extended(word, 32);
		return code[CALL_BYTES - 5] == 0xe8;
	}
	if ((word & 0xd000f800) != 0xd000f000) { /* BL, unless in Thumb. */
		*distance = sign_extended(word, 24) * 4 + 4;
		return word >> 24 == 0xeb;
	}

	/* Thumb's BL has two bits that are stored exclusive-ored with the sign. */
	uint32_t sign = word >> 10 & 1;
	uint32_t high = sign << 2 | (~(word >> 29 ^ sign) & 1) << 1 | (~(word >> 27 ^ sign) & 1);

	*distance = sign_extended(high << 21 | (word & 0x3ff) << 11 | (word >> 16 & 0x7ff), 24) * 2;
	return true;
}
