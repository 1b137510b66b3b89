/* The format is that of the Exception Handling ABI for the Arm Architecture. */
#include "symbol/unwind/exidx.h"

#include "base/file.h"
#include "base/text.h"

enum { ENTRY_SIZE = 8, CANNOT_UNWIND = 1, MAX_CODES = 64, SP = 13, LR = 14, PC = 15 };

struct image {
	int fd;
	uint64_t start; /* What the segments' offsets have beyond those in `fd`. */
	const struct layout *layout;
	bool failed;
};

static uint32_t word_at(struct image *image, uint32_t address)
{
	uint32_t word;

	VECTOR_EACH(segment, &image->layout->segments)
		if (address - segment->address < segment->file_size &&
		    file_read_at(image->fd,
				 address - segment->address + segment->file_offset - image->start,
				 &word, sizeof(word)))
			return word;
	image->failed = true;
	return 0;
}

/* Where the signed 31-bit offset stored at `address` points. */
static uint32_t target_at(struct image *image, uint32_t address)
{
	uint32_t word = word_at(image, address) & 0x7fffffff;

	return address + (word | (word & 0x40000000) << 1);
}

/* The last entry whose function starts at or before `address`, or 0. */
static uint32_t find_entry(struct image *image, const struct section *table, uint32_t address)
{
	uint32_t low = 0, high = (uint32_t)table->size / ENTRY_SIZE;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (target_at(image, (uint32_t)table->address + middle * ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (uint32_t)table->address + (low - 1) * ENTRY_SIZE : 0;
}

static struct reader read_codes(struct image *image, uint32_t entry, uint8_t codes[MAX_CODES])
{
	uint32_t at = entry + 4, word = word_at(image, at), more = 0;
	unsigned in_word = 3;
	size_t count = 0;

	image->failed |= word == CANNOT_UNWIND;
	if (!(word >> 31)) {
		at = target_at(image, at);
		word = word_at(image, at);
	}
	if (!(word >> 31)) { /* A language's own routine, which GCC follows with the same codes. */
		word = word_at(image, at += 4);
		more = word >> 24;
	} else if (word >> 24 & 0x7f) {
		more = word >> 16 & 0xff;
		in_word = 2;
	}
	image->failed |= more >= MAX_CODES / 4;
	for (; !image->failed; word = word_at(image, at += 4), in_word = 4) {
		while (in_word--)
			codes[count++] = (uint8_t)(word >> 8 * in_word);
		if (!more--)
			break;
	}
	return reader_over(codes, count);
}

/* The codes move a virtual stack pointer, and pop registers from it. */
struct pops {
	unsigned base;
	uint32_t offset;
	uint32_t popped;
	uint32_t slots[PC + 1];
};

static void pop(struct pops *pops, uint32_t mask)
{
	pops->popped |= mask;
	for (; mask; mask &= mask - 1, pops->offset += 4)
		pops->slots[__builtin_ctz(mask)] = pops->offset;
}

static bool run_code(struct pops *pops, struct reader *codes)
{
	uint32_t code = reader_u8(codes);

	if (code < 0x80) {
		uint32_t size = (code & 0x3f) * 4 + 4;

		pops->offset += code & 0x40 ? -size : size;
	} else if (code < 0x90) {
		uint32_t mask = (code & 0xf) << 8 | reader_u8(codes);

		pop(pops, mask << 4);
		return mask != 0;
	} else if (code < 0xa0) {
		pops->base = code & 0xf;
		pops->offset = 0;
		return !pops->popped;
	} else if (code < 0xb0) {
		pop(pops, ((2U << (code & 7)) - 1) << 4 | (code & 8 ? 1U << LR : 0));
	} else if (code == 0xb0) {
		reader_skip(codes, codes->left);
	} else if (code == 0xb1) {
		pop(pops, reader_u8(codes) & 0xfU);
	} else if (code == 0xb2) {
		pops->offset += 0x204 + (uint32_t)reader_varint(codes) * 4;
	} else if (code == 0xb3 || code == 0xc8 || code == 0xc9) { /* Floating-point registers. */
		pops->offset += (reader_u8(codes) & 0xfU) * 8 + (code == 0xb3 ? 12 : 8);
	} else if ((code & 0xf8) == 0xb8 || (code & 0xf8) == 0xd0) {
		pops->offset += (code & 7) * 8 + (code < 0xd0 ? 12 : 8);
	} else {
		return false;
	}
	return true;
}

bool unwind_exidx_rule(int fd, uint64_t start, const struct layout *layout,
		       const struct strings *strings, uint64_t address, struct unwind_rule *rule)
{
	struct image image = { fd, start, layout };
	struct pops pops = { .base = SP };
	uint8_t room[MAX_CODES];
	uint32_t entry = 0;

	VECTOR_EACH(section, &layout->sections)
		if (section->name && text_equal(strings_get(strings, section->name), ".ARM.exidx"))
			entry = find_entry(&image, section, (uint32_t)address);
	if (!entry)
		return false;

	/* A function that has only been entered has pushed nothing. */
	bool entered = (target_at(&image, entry) & ~1U) == address;
	struct reader codes = read_codes(&image, entry, room);

	while (codes.left && !entered)
		if (!run_code(&pops, &codes))
			return false;
	*rule = (struct unwind_rule){ .cfa = { .how = UNWIND_FROM_REGISTER,
					       .from = (uint8_t)pops.base,
					       .offset = (int32_t)pops.offset },
				      .return_register = pops.popped >> PC ? PC : LR,
				      .is_signal = pops.popped >> PC && pops.popped >> LR & 1,
				      .values = rule->values };
	rule->is_unsure = !rule->is_signal;
	for (unsigned i = 0; i <= PC; i++)
		if (pops.popped >> i & 1)
			unwind_rule_save(rule, i, (int32_t)(pops.slots[i] - pops.offset));
	return !image.failed && !codes.failed;
}
