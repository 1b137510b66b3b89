#include "symbol/unwind/operands.h"

#include <elf.h>

/*
 * A letter for each opcode, 32 to a line: it Reads, Writes or Copies. x86 asks for the right
 * to write before it reads what it will change. Where the next byte decides, `a` is arithmetic,
 * `t` test and its kin, and `i` inc and dec. `q` reads after the prefix F3, and otherwise writes.
 * Opcode 0 is left out, as a hole in a file would pass for it.
 */
static const char one_byte_opcodes[] = ".WRR....WWRR....WWRR....WWRR...."
				       "WWRR....WWRR....WWRR....RRRR...."
				       "................WWWWWWWWRRRRRRRR"
				       "...R....WRWR...................."
				       "aa.aRRWWWWRR...................."
				       "....CCRR..WWRRRR................"
				       "..RR..WW........................"
				       "........W.............tt......ii";
/* After 0F. Those in small letters mean something else after VEX or EVEX. */
static const char two_byte_opcodes[] = "................RWRWRRRW........"
				       "........RWRWRRRR................"
				       "rrrrrrrrrrrrrrrr.RRRRRRRRRRRRRRR"
				       "RRRRRRRRRRRRRRRRR...RRR.......qW"
				       "................wwwwwwwwwwwwwwww"
				       "...............rww....rr......rr"
				       "ww.w.............RRRRRW.RRRRRRRR"
				       "RRRRRRRWRRRRRRRRRRRRRRR.RRRRRRR.";

enum { TWO_BYTE_MAP = 1, EXTRACT_MAP = 3, REPEAT = 0xf3, REPEAT_IN_VEX = 2 };

struct opcode {
	unsigned map;
	uint8_t byte;
	bool has_repeat;
	bool has_vex;
};

static struct opcode read_vex_opcode(uint8_t first, struct reader *code)
{
	const unsigned map =
		first == 0xc5 ? TWO_BYTE_MAP : reader_u8(code) & (first == 0x62 ? 0x07U : 0x1fU);
	const bool has_repeat = (reader_u8(code) & 3) == REPEAT_IN_VEX;

	reader_skip(code, first == 0x62);
	return (struct opcode){ map, reader_u8(code), has_repeat, true };
}

static struct opcode read_opcode(struct reader *code)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,  0x65,
					    0x66, 0x67, 0xf0, 0xf2, REPEAT };
	struct opcode opcode = { .byte = reader_u8(code) };

	for (; opcode.byte >> 4 == 4 || memchr(prefixes, opcode.byte, sizeof(prefixes));
	     opcode.byte = reader_u8(code))
		opcode.has_repeat |= opcode.byte == REPEAT;
	if (opcode.byte == 0xc4 || opcode.byte == 0xc5 || opcode.byte == 0x62)
		return read_vex_opcode(opcode.byte, code);
	if (opcode.byte != 0x0f)
		return opcode;
	opcode.byte = reader_u8(code);
	opcode.map = opcode.byte == 0x3a ? EXTRACT_MAP : TWO_BYTE_MAP;
	if (opcode.map == EXTRACT_MAP)
		opcode.byte = reader_u8(code);
	return opcode;
}

static char letter_of(struct opcode opcode)
{
	static const uint8_t extracts[] = { 0x14, 0x15, 0x16, 0x17, 0x19, 0x1b, 0x39, 0x3b };

	if (opcode.map == TWO_BYTE_MAP)
		return two_byte_opcodes[opcode.byte];
	if (opcode.map == EXTRACT_MAP && memchr(extracts, opcode.byte, sizeof(extracts)))
		return 'W';
	if (opcode.map || opcode.has_vex)
		return '.';
	return one_byte_opcodes[opcode.byte];
}

static enum operand_use x86_use(struct reader *code)
{
	enum { COMPARE = 7, NOT = 2, NEGATE = 3, DECREMENT = 1 };
	const struct opcode opcode = read_opcode(code);
	const unsigned variant = reader_u8(code) >> 3 & 7;

	switch (letter_of(opcode)) {
	case 'R':
		return USE_READS;
	case 'W':
		return USE_WRITES;
	case 'C':
		return USE_COPIES;
	case 'r':
		return opcode.has_vex ? USE_UNKNOWN : USE_READS;
	case 'w':
		return opcode.has_vex ? USE_UNKNOWN : USE_WRITES;
	case 'q':
		return opcode.has_repeat ? USE_READS : USE_WRITES;
	case 'a':
		return variant == COMPARE ? USE_READS : USE_WRITES;
	case 't':
		return variant == NOT || variant == NEGATE ? USE_WRITES : USE_READS;
	case 'i':
		return variant <= DECREMENT ? USE_WRITES : USE_UNKNOWN;
	default:
		return USE_UNKNOWN;
	}
}

/* An atomic one may fault as a read first, so none is here. */
static enum operand_use arm64_use(uint32_t word)
{
	const enum operand_use by_bit = word >> 22 & 1 ? USE_READS : USE_WRITES;
	const bool is_vector = word >> 26 & 1;
	const bool is_atomic = (word & 0x01200000) == 0x00200000 && (word >> 10 & 3) != 2;

	/* DC ZVA, and SVE's stores. */
	if ((word & 0xffffffe0) == 0xd50b7420 || (word & 0xfe000000) == 0xe4000000)
		return USE_WRITES;
	/* Pairs of registers, and structures of vectors. */
	if ((word & 0x3a000000) == 0x28000000 || (word & 0xbe000000) == 0x0c000000)
		return by_bit;
	if ((word & 0x3a000000) != 0x38000000 || is_atomic)
		return USE_UNKNOWN;
	return !is_vector && word >> 23 & 1 ? USE_READS : by_bit;
}

enum operand_use operand_use_of(const struct unwind_machine *machine, struct reader code)
{
	const enum operand_use use = machine->elf_machine == EM_X86_64 ? x86_use(&code)
				     : machine->elf_machine == EM_AARCH64
					     ? arm64_use(reader_u32(&code))
					     : USE_UNKNOWN;

	return code.failed ? USE_UNKNOWN : use;
}
