#include "symbol/unwind/dwarf.h"

#include "symbol/elf/debug_sections.h"
#include "symbol/elf/file.h"

#if HAVE_ELF

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

enum { MAX_OPERANDS = 16 };

struct dwarf_frames {
	const struct unwind_machine *machine;
	Elf *elf;
	struct debug_sections *sections; /* For .debug_frame, and then it owns `cfi`. */
	Dwarf_CFI *cfi;
};

static Dwarf_CFI *read_debug_frame(int fd, struct dwarf_frames *frames)
{
	frames->sections = debug_sections_read(fd, FOR_FRAMES, 1, &(enum dwarf_trouble){ 0 });
	return frames->sections ? dwarf_getcfi(debug_sections_open(
					  frames->sections, debug_sections_parts(frames->sections)))
				: NULL;
}

/*
 * BOLT joins two tables, and leaves the zeros that end the first. libdw would stop there, so they
 * become the padding of the record before them, in its copy of the section.
 */
static void join_tables(Elf *elf, bool is_big_endian)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elf_find_section(elf, ".eh_frame", &header), NULL);

	if (!data || !data->d_buf)
		return;

	struct reader rest = { data->d_buf, data->d_size, is_big_endian != HOST_IS_BIG_ENDIAN };
	uint8_t *last = NULL;

	while (rest.left > sizeof(uint32_t)) {
		uint8_t *record = (uint8_t *)data->d_buf + (data->d_size - rest.left);
		uint32_t length = reader_u32(&rest);

		reader_skip(&rest, length);
		if (length) {
			last = record;
		} else if (last) {
			length = (uint32_t)(record - last);
			length = rest.swapped ? __builtin_bswap32(length) : length;
			memcpy(last, &length, sizeof(length));
		}
	}
}

struct dwarf_frames *unwind_dwarf_open(int fd, enum dwarf_frames_section section,
				       const struct unwind_machine *machine)
{
	struct dwarf_frames *frames = NEW(struct dwarf_frames);
	GElf_Ehdr header;

	frames->machine = machine;
	frames->elf = elf_file_open(fd);
	if (gelf_getehdr(frames->elf, &header) && header.e_machine == machine->elf_machine) {
		if (section == SECTION_EH_FRAME) {
			if (elf_sections_fit(fd, ".eh_frame")) {
				join_tables(frames->elf, header.e_ident[EI_DATA] == ELFDATA2MSB);
				frames->cfi = dwarf_getcfi_elf(frames->elf);
			}
		} else {
			frames->cfi = read_debug_frame(fd, frames);
		}
		elf_cntl(frames->elf, ELF_C_FDDONE);
	}
	if (frames->cfi)
		return frames;
	unwind_dwarf_close(frames);
	return NULL;
}

void unwind_dwarf_close(struct dwarf_frames *frames)
{
	if (!frames)
		return;
	if (frames->sections)
		debug_sections_destroy(frames->sections);
	else
		dwarf_cfi_end(frames->cfi);
	elf_end(frames->elf);
	free(frames);
}

/* libdw spells the simple rules as expressions too, in memory that doesn't last. */
static bool translate(const Dwarf_Op *operations, size_t count, bool is_value,
		      struct unwind_value *value)
{
	const Dwarf_Op *first = operations;

	if (count && operations[count - 1].atom == DW_OP_stack_value) {
		is_value = true;
		count--;
	}
	if (!count || count > UINT8_MAX)
		return false;
	if (count == 1 && (first->atom == DW_OP_regx || first->atom == DW_OP_bregx)) {
		value->how = UNWIND_FROM_REGISTER;
		value->from = (uint8_t)MIN(first->number, NO_REGISTER);
		value->offset = first->atom == DW_OP_bregx ? (int32_t)first->number2 : 0;
	} else if (first->atom == DW_OP_call_frame_cfa &&
		   (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst))) {
		value->how = is_value ? UNWIND_FROM_CFA : UNWIND_SAVED;
		value->offset = count == 2 ? (int32_t)operations[1].number : 0;
	} else {
		value->how = is_value ? UNWIND_EXPRESSION : UNWIND_SAVED_AT_EXPRESSION;
		value->operations = operations;
		value->operation_count = (uint8_t)count;
	}
	return true;
}

static const struct unwind_value *value_for(const struct unwind_rule *rule, unsigned target)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rule->values[i].target == target)
			return &rule->values[i];
	return NULL;
}

static bool has_frame_record(const struct unwind_machine *machine, const struct unwind_rule *rule)
{
	const struct unwind_value *fp = value_for(rule, machine->fp);
	const struct unwind_value *returns = value_for(rule, rule->return_register);

	if (!fp || !returns || rule->is_signal || machine->elf_machine == EM_ARM)
		return false;
	/* A function that realigns its stack copies its return address into the record. */
	if (fp->how == UNWIND_SAVED_AT_EXPRESSION) {
		const Dwarf_Op *last = (const Dwarf_Op *)fp->operations + fp->operation_count - 1;

		return last->atom == DW_OP_breg0 + machine->fp && last->number == 0;
	}
	if (fp->how != UNWIND_SAVED || returns->how != UNWIND_SAVED ||
	    (int64_t)returns->offset - fp->offset != machine->word_size)
		return false;
	/* On arm64, GCC describes a frame from the stack pointer even where it keeps a record. */
	return machine->elf_machine == EM_AARCH64 ||
	       (rule->cfa.how == UNWIND_FROM_REGISTER && rule->cfa.from == machine->fp &&
		(int64_t)rule->cfa.offset + fp->offset == 0);
}

static bool read_rule(const struct unwind_machine *machine, Dwarf_Frame *frame,
		      struct unwind_rule *rule)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	*rule = (struct unwind_rule){ .values = rule->values };

	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);

	if (return_register < 0 || return_register >= machine->register_count ||
	    dwarf_frame_cfa(frame, &operations, &count) != 0 ||
	    !translate(operations, count, true, &rule->cfa))
		return false;
	rule->return_register = (uint8_t)return_register;
	for (uint8_t i = 0; i < machine->register_count; i++) {
		struct unwind_value value = { .target = i };

		if (dwarf_frame_register(frame, i, room, &operations, &count) != 0)
			return false;
		/* Others count as unchanged: libdw calls an untouched rbx undefined. */
		if (!count)
			rule->is_outermost |= i == return_register && operations;
		else if (translate(operations, count, false, &value))
			rule->values[rule->count++] = value;
	}
	rule->has_frame_record = has_frame_record(machine, rule);
	return true;
}

bool unwind_dwarf_rule(struct dwarf_frames *frames, uint64_t address, struct unwind_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;

	return frames && dwarf_cfi_addrframe(frames->cfi, address, &frame) == 0 &&
	       read_rule(frames->machine, frame, rule);
}

static bool operand(const Dwarf_Op *operation, const struct unwind_state *state, uint64_t cfa,
		    uint64_t *result)
{
	unsigned atom = operation->atom;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31 &&
	    unwind_register(state, atom - DW_OP_breg0, result))
		*result += operation->number;
	else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		*result = atom - DW_OP_lit0;
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		*result = operation->number;
	else if (atom == DW_OP_call_frame_cfa)
		*result = cfa;
	else
		return false;
	return true;
}

static bool combine(unsigned atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_lt:
		*left = (int64_t)*left < (int64_t)right;
		return true;
	case DW_OP_drop:
		return true;
	default:
		return false;
	}
}

/* The operations that linkers, compilers and hand-written code use for frames. None branches. */
bool unwind_dwarf_evaluate(const struct unwind_value *expression, const struct unwind_state *state,
			   uint64_t cfa, uint64_t *result)
{
	const Dwarf_Op *operation = expression->operations;
	uint64_t operands[MAX_OPERANDS] = { 0 };
	size_t depth = 0;

	for (unsigned left = expression->operation_count; left; left--, operation++) {
		if (depth < MAX_OPERANDS && operand(operation, state, cfa, &operands[depth])) {
			depth++;
		} else if (depth && operation->atom == DW_OP_plus_uconst) {
			operands[depth - 1] += operation->number;
		} else if (depth && operation->atom == DW_OP_deref) {
			if (!unwind_read(state, operands[depth - 1], &operands[depth - 1]))
				return false;
		} else if (depth > 1 &&
			   combine(operation->atom, &operands[depth - 2], operands[depth - 1])) {
			depth--;
		} else {
			return false;
		}
	}
	*result = operands[depth ? depth - 1 : 0];
	return depth > 0;
}

#else

struct dwarf_frames *unwind_dwarf_open(int fd, enum dwarf_frames_section section,
				       const struct unwind_machine *machine)
{
	return NULL;
}

void unwind_dwarf_close(struct dwarf_frames *frames)
{
}

bool unwind_dwarf_rule(struct dwarf_frames *frames, uint64_t address, struct unwind_rule *rule)
{
	return false;
}

bool unwind_dwarf_evaluate(const struct unwind_value *expression, const struct unwind_state *state,
			   uint64_t cfa, uint64_t *result)
{
	return false;
}

#endif
