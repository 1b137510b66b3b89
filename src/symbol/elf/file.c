#include "symbol/elf/file.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <sys/mman.h>
#include <sys/stat.h>

#if HAVE_ELF
#include <elfutils/libdwelf.h>

#define MAX_DWARF_BYTES (8192 * MIB)
#define FREE_DWARF_BYTES (64 * MIB)

enum { STRING_STEP = 256, MAX_STRING = 65536, MAX_LOADED_SECTIONS = 4096, MAX_EXPANSION = 100 };

Elf *elf_file_open(int fd)
{
	elf_version(EV_CURRENT);
	return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
}

void elf_file_close(Elf **elf)
{
	elf_end(*elf);
}

bool elf_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
	*section = elf_nextscn(elf, *section);
	return *section && gelf_getshdr(*section, header);
}

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) ?: ""
						   : "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, header);)
		if (header->sh_type != SHT_NOBITS &&
		    text_equal(elf_section_name(elf, header), name))
			return section;
	return NULL;
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_BYTES)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? data : NULL;
}

const char *elf_read_string(int fd, const GElf_Shdr *table, uint64_t index, struct buffer *room)
{
	for (room->size = 0; index < table->sh_size && room->size < MAX_STRING;) {
		size_t step = (size_t)MIN(table->sh_size - index, STRING_STEP + room->size);
		char *part = buffer_room(room, step);

		if (!file_read_at(fd, table->sh_offset + index, part, step))
			break;
		if (memchr(part, 0, step))
			return room->bytes;
		room->size += step;
		index += step;
	}
	return "";
}

bool elf_is_go(Elf *elf)
{
	GElf_Shdr header;

	return elf_find_section(elf, ".go.buildinfo", &header) ||
	       elf_find_section(elf, ".gopclntab", &header);
}

bool elf_is_from_bolt(Elf *elf)
{
	GElf_Shdr header;

	return elf_find_section(elf, ".note.bolt_info", &header);
}

struct elf_facts elf_read_facts(int fd, struct strings *strings)
{
	AUTO_ELF *elf = elf_file_open(fd);
	struct elf_facts facts = { 0 };
	GElf_Shdr header;
	const void *id;

	if (elf_kind(elf) != ELF_K_ELF)
		return facts;

	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);

	if (id_size > 0)
		facts.build_id = build_id_of(id, (size_t)id_size);
	facts.debug_link =
		strings_add_passing(strings, dwelf_elf_gnu_debuglink(elf, &facts.debug_link_crc));
	facts.has_symtab = elf_find_section(elf, ".symtab", &header);
	facts.has_dwarf = elf_find_section(elf, ".debug_info", &header) ||
			  elf_find_section(elf, ".zdebug_info", &header);
	facts.has_mini_debug = elf_find_section(elf, ".gnu_debugdata", &header);
	facts.is_go = elf_is_go(elf);
	facts.is_from_bolt = elf_is_from_bolt(elf);
	return facts;
}

void elf_read_sections(int fd, struct strings *strings, struct layout *layout)
{
	AUTO_ELF *elf = elf_file_open(fd);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		const char *name = elf_section_name(elf, &header);
		/* .tbss has an address but takes no room there. */
		bool is_tbss = header.sh_type == SHT_NOBITS && header.sh_flags & SHF_TLS;

		if (header.sh_flags & SHF_ALLOC && !is_tbss && *name &&
		    layout->sections.count < MAX_LOADED_SECTIONS)
			VECTOR_PUSH(&layout->sections,
				    (struct section){ header.sh_addr, header.sh_size,
						      strings_add_passing(strings, name) });
	}
}

uint64_t elf_symbol_address(int fd, const char *name)
{
	AUTO_ELF *elf = elf_file_open(fd);
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_find_section(elf, ".symtab", &header));
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
		if (text_equal(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name))
			return symbol.st_value;
	return 0;
}

struct elf_packing elf_packing(int fd, Elf *elf, const GElf_Shdr *header)
{
	bool is_wide = gelf_getclass(elf) == ELFCLASS64;
	bool is_big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
	uint8_t head[2 * sizeof(uint64_t)] = { 0 };
	struct reader reader = { head, sizeof(head), is_big_endian != HOST_IS_BIG_ENDIAN };

	/* Not gelf_getchdr, which would read all of the section to give its first bytes. */
	file_read_at(fd, header->sh_offset, head, sizeof(head));
	if (header->sh_flags & SHF_COMPRESSED) {
		uint32_t type = reader_u32(&reader);

		reader_skip(&reader, is_wide ? sizeof(Elf64_Word) : 0);
		return (struct elf_packing){ is_wide ? reader_u64(&reader) : reader_u32(&reader),
					     type,
					     is_wide ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr) };
	}
	/* The older form: "ZLIB", then a big-endian size. */
	reader.swapped = !HOST_IS_BIG_ENDIAN;
	if (text_starts(elf_section_name(elf, header), ".z") && reader_accept_text(&reader, "ZLIB"))
		return (struct elf_packing){ reader_u64(&reader), ELFCOMPRESS_ZLIB,
					     sizeof(uint32_t) + sizeof(uint64_t) };
	return (struct elf_packing){ .size = header->sh_size };
}

uint64_t elf_unpacking_limit(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	/* A sparse file's size costs its maker nothing. Some file systems count no blocks. */
	uint64_t on_disk =
		MIN((uint64_t)status.st_blocks * 512 ?: (uint64_t)status.st_size, MAX_DWARF_BYTES);

	return MIN(FREE_DWARF_BYTES + on_disk * MAX_EXPANSION, MAX_DWARF_BYTES);
}

bool elf_sections_fit(int fd, const char *word)
{
	AUTO_ELF *elf = elf_file_open(fd);
	uint64_t left = elf_unpacking_limit(fd);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		if (header.sh_type == SHT_NOBITS || !strstr(elf_section_name(elf, &header), word))
			continue;

		uint64_t unpacked = elf_packing(fd, elf, &header).size;
		uint64_t size = MAX(header.sh_size, unpacked);

		if (size > left)
			return false;
		left -= size;
	}
	return true;
}
#else
bool elf_sections_fit(int fd, const char *word)
{
	return true;
}

uint64_t elf_symbol_address(int fd, const char *name)
{
	return 0;
}

struct elf_facts elf_read_facts(int fd, struct strings *strings)
{
	return (struct elf_facts){ .build_id = layout_read_build_id(fd) };
}

void elf_read_sections(int fd, struct strings *strings, struct layout *layout)
{
}
#endif

#if HAVE_ELF && HAVE_LZMA
#include <lzma.h>

#define MAX_MINI_DEBUG_BYTES (256 * MIB)

int elf_open_mini_debug(int fd)
{
	AUTO_ELF *elf = elf_file_open(fd);
	GElf_Shdr header;
	const Elf_Data *packed = elf_section_data(elf_find_section(elf, ".gnu_debugdata", &header));
	AUTO_CLOSE int unpacked = memfd_create("debugdata", MFD_CLOEXEC);
	lzma_stream stream = LZMA_STREAM_INIT;

	if (!packed || unpacked < 0)
		return -1;

	lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_BYTES, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK && stream.total_out <= MAX_MINI_DEBUG_BYTES) {
		uint8_t part[32768];

		stream.next_out = part;
		stream.avail_out = sizeof(part);
		result = lzma_code(&stream, LZMA_FINISH);

		size_t size = sizeof(part) - stream.avail_out;

		if (write(unpacked, part, size) != (ssize_t)size)
			result = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END ? take_fd(&unpacked) : -1;
}
#else
int elf_open_mini_debug(int fd)
{
	return -1;
}
#endif
