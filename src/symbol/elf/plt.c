#include "symbol/elf/plt.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/elf/file.h"

#if HAVE_ELF
enum { STUB_SIZE = 16, SHORT_STUB_SIZE = 8, ARM64_HEADER_SIZE = 32, ARM64_GUARDED_STUB_SIZE = 24 };

/* The stub of `size` bytes that holds `address`, where stubs begin `skip` bytes into `section`. */
static struct reader read_stub(int fd, const GElf_Shdr *section, uint64_t skip, size_t size,
			       uint64_t address, struct symbol *stub, void *room)
{
	uint64_t offset = address - section->sh_addr;
	struct reader code = reader_over(room, size);

	*stub = (struct symbol){ .start = address - (offset - skip) % size, .size = size };
	code.swapped = HOST_IS_BIG_ENDIAN;
	if (offset < skip ||
	    !file_read_at(fd, section->sh_offset + stub->start - section->sh_addr, room, size))
		reader_fail(&code);
	return code;
}

/* [endbr] [bnd] jmp *slot */
static uint64_t find_x86_slot(int fd, Elf *elf, bool is_i386, const GElf_Shdr *section,
			      uint64_t address, struct symbol *stub)
{
	uint8_t room[STUB_SIZE];
	bool is_short = text_equal(elf_section_name(elf, section), ".plt.got") &&
			section->sh_entsize != STUB_SIZE;
	struct reader code = read_stub(fd, section, 0, is_short ? SHORT_STUB_SIZE : STUB_SIZE,
				       address, stub, room);
	GElf_Shdr table;

	if (reader_accept(&code, '\xf3'))
		reader_skip(&code, 3);
	reader_accept(&code, '\xf2');

	uint16_t operation = reader_u16(&code);
	uint32_t operand = reader_u32(&code);

	if (code.failed)
		return 0;
	if (operation == 0x25ff && is_i386)
		return operand;
	if (operation == 0x25ff)
		return stub->start + stub->size - code.left + (uint64_t)(int64_t)(int32_t)operand;
	/* Position-independent 32-bit code keeps the table's address in ebx. */
	if (operation == 0xa3ff && is_i386 &&
	    (elf_find_section(elf, ".got.plt", &table) || elf_find_section(elf, ".got", &table)))
		return (uint32_t)(table.sh_addr + operand);
	return 0;
}

/* [bti c] adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; [autia1716] br x17 */
static uint64_t decode_arm64_stub(struct reader code, uint64_t start)
{
	uint32_t adrp = reader_u32(&code);

	if (adrp == 0xd503245f) {
		adrp = reader_u32(&code);
		start += 4;
	}

	uint32_t ldr = reader_u32(&code);

	reader_skip(&code, 4);

	uint32_t branch = reader_u32(&code);

	if (branch == 0xd503219f)
		branch = reader_u32(&code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211 ||
	    branch != 0xd61f0220)
		return 0;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	pages = (pages ^ 0x100000) - 0x100000;
	return (start & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static uint64_t find_arm64_slot(int fd, const GElf_Shdr *section, uint64_t address,
				struct symbol *stub)
{
	uint8_t room[ARM64_GUARDED_STUB_SIZE];
	uint64_t slot = 0;

	for (size_t size = STUB_SIZE; size <= sizeof(room) && !slot; size += 8) {
		struct reader code =
			read_stub(fd, section, ARM64_HEADER_SIZE, size, address, stub, room);

		slot = decode_arm64_stub(code, stub->start);
	}
	return slot;
}

/* The index of the symbol that one table of relocations puts in `slot`, or 0. */
static int find_relocation(Elf_Scn *section, bool has_addends, uint64_t slot)
{
	Elf_Data *data = elf_section_data(section);
	GElf_Rela with;
	GElf_Rel without;

	for (int i = 0; has_addends && data && gelf_getrela(data, i, &with); i++)
		if (with.r_offset == slot)
			return (int)GELF_R_SYM(with.r_info);
	for (int i = 0; !has_addends && data && gelf_getrel(data, i, &without); i++)
		if (without.r_offset == slot)
			return (int)GELF_R_SYM(without.r_info);
	return 0;
}

static const char *find_target(int fd, Elf *elf, uint64_t slot, bool in_plt_table,
			       struct buffer *room)
{
	GElf_Shdr header, symbols, names;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
		    !(header.sh_flags & SHF_ALLOC) ||
		    text_ends(elf_section_name(elf, &header), ".plt") != in_plt_table)
			continue;

		int index = find_relocation(section, header.sh_type == SHT_RELA, slot);
		Elf_Scn *table = elf_getscn(elf, header.sh_link);

		if (index > 0 && gelf_getshdr(table, &symbols) &&
		    gelf_getsym(elf_section_data(table), index, &symbol) &&
		    gelf_getshdr(elf_getscn(elf, symbols.sh_link), &names))
			return elf_read_string(fd, &names, symbol.st_name, room);
	}
	return "";
}

struct symbol elf_plt_find(int fd, uint64_t address, struct strings *strings)
{
	AUTO_ELF *elf = elf_file_open(fd);
	AUTO_BUFFER room = { 0 };
	Elf_Scn *section = NULL;
	GElf_Ehdr file;
	GElf_Shdr header;
	struct symbol stub = { 0 };
	uint64_t slot = 0;

	while (elf_next_section(elf, &section, &header) &&
	       !(header.sh_flags & SHF_EXECINSTR && address - header.sh_addr < header.sh_size))
		;
	if (!section || !gelf_getehdr(elf, &file))
		return stub;
	if (file.e_machine == EM_X86_64 || file.e_machine == EM_386)
		slot = find_x86_slot(fd, elf, file.e_machine == EM_386, &header, address, &stub);
	else if (file.e_machine == EM_AARCH64)
		slot = find_arm64_slot(fd, &header, address, &stub);

	bool is_lazy = !text_equal(elf_section_name(elf, &header), ".plt.got");
	const char *target = slot ? find_target(fd, elf, slot, is_lazy, &room) : "";

	if (!*target)
		return (struct symbol){ 0 };

	AUTO_FREE char *name =
		string_format("%s@plt", strings_get(strings, demangle(strings, target)));

	stub.name = strings_add_passing(strings, name);
	return stub;
}
#else
struct symbol elf_plt_find(int fd, uint64_t address, struct strings *strings)
{
	return (struct symbol){ 0 };
}
#endif
