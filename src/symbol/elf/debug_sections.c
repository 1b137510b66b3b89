#include "symbol/elf/debug_sections.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/elf/file.h"

#if HAVE_ELF
#include <zstd.h>

enum {
	PIECE = 32 * 1024,
	LARGE_SECTION = 1024 * 1024,
	VIEW_BYTES = 2048, /* For the headers and the names of the sections. */
	PACKED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack. */
};

static const char *const names[DEBUG_SECTIONS] = {
	".debug_info",	   ".debug_line",     ".debug_str",	    ".debug_abbrev",
	".debug_addr",	   ".debug_line_str", ".debug_str_offsets", ".debug_ranges",
	".debug_rnglists", ".debug_cu_index", ".gnu_debugaltlink",  ".debug_frame",
};

struct view {
	Elf *elf;
	Dwarf *dwarf;
};

struct debug_sections {
	GElf_Ehdr header;
	uint8_t *memory; /* Each view's headers, and then the sections. */
	size_t size;
	size_t most_views;
	VECTOR(struct view) views;
	struct debug_parts parts;
	struct held_file *file;
	struct {
		uint64_t file_offset;
		bool *has_piece; /* NULL for a section that was read whole. */
	} lazy[DEBUG_STR + 1];
	bool failed;
};

/* One section of the file. An object file may have several of one name. */
struct stored {
	enum debug_section section;
	size_t index;
	GElf_Shdr header;
	struct elf_packing packing;
};

typedef VECTOR(struct stored) stored_list;

static bool is_called(const char *name, enum debug_section section, enum debug_purpose purpose)
{
	const char *stem = names[section] + 1;
	bool has_suffix = purpose == FOR_SPLIT_UNITS && section != DEBUG_CU_INDEX;

	if ((section == DEBUG_FRAME) != (purpose == FOR_FRAMES) || name[0] != '.')
		return false;
	name += name[1] == 'z' ? 2 : 1;
	return text_starts(name, stem) && text_equal(name + strlen(stem), has_suffix ? ".dwo" : "");
}

static void list_stored(int fd, Elf *elf, enum debug_purpose purpose, stored_list *list)
{
	GElf_Shdr header;

	for (Elf_Scn *one = NULL; elf_next_section(elf, &one, &header);) {
		const char *name = elf_section_name(elf, &header);

		for (enum debug_section section = 0; section < DEBUG_SECTIONS; section++)
			if (header.sh_type != SHT_NOBITS && is_called(name, section, purpose))
				VECTOR_PUSH(list, (struct stored){ section, elf_ndxscn(one), header,
								   elf_packing(fd, elf, &header) });
	}
}

static bool unpack_zstd(int fd, const struct stored *stored, uint8_t *to)
{
	size_t size = (size_t)(stored->header.sh_size - stored->packing.header_size);
	AUTO_FREE void *packed = malloc(size + 1);

	return packed &&
	       file_read_at(fd, stored->header.sh_offset + stored->packing.header_size, packed,
			    size) &&
	       ZSTD_decompress(to, (size_t)stored->packing.size, packed, size) ==
		       stored->packing.size;
}

/* Each has an Elf of its own, so that libelf's copy goes at once. */
static bool unpack_zlib(int fd, const struct stored *stored, uint8_t *to)
{
	AUTO_ELF *elf = elf_file_open(fd);
	Elf_Scn *section = elf_getscn(elf, stored->index);
	int result = stored->header.sh_flags & SHF_COMPRESSED ? elf_compress(section, 0, 0)
							      : elf_compress_gnu(section, 0, 0);
	const Elf_Data *data = result > 0 ? elf_getdata(section, NULL) : NULL;

	if (!data || !data->d_buf || data->d_size != stored->packing.size)
		return false;
	memcpy(to, data->d_buf, data->d_size);
	return true;
}

static enum dwarf_trouble unpack(int fd, const struct stored *stored, uint8_t *to)
{
	bool is_read;

	if (!stored->packing.header_size)
		is_read = file_read_at(fd, stored->header.sh_offset, to,
				       (size_t)stored->packing.size);
	else if (stored->header.sh_size < stored->packing.header_size)
		is_read = false;
	else if (stored->packing.type == PACKED_WITH_ZSTD)
		is_read = unpack_zstd(fd, stored, to);
	else if (stored->packing.type == ELFCOMPRESS_ZLIB)
		is_read = unpack_zlib(fd, stored, to);
	else
		return DWARF_HAS_UNKNOWN_PACKING;
	return is_read ? DWARF_IS_FINE : DWARF_IS_DAMAGED;
}

static enum dwarf_trouble make_room(struct debug_sections *sections, int fd,
				    const stored_list *list)
{
	uint64_t left = MIN(elf_unpacking_limit(fd), SIZE_MAX / 2);
	size_t size = sections->most_views * VIEW_BYTES;

	VECTOR_EACH(stored, list) {
		if (MAX(stored->header.sh_size, stored->packing.size) > left)
			return DWARF_IS_TOO_LARGE;
		left -= stored->packing.size;
		sections->parts.of[stored->section].left += (size_t)stored->packing.size;
	}
	for (enum debug_section section = 0; section < DEBUG_SECTIONS; section++)
		size += sections->parts.of[section].left;
	if (!sections->parts.of[DEBUG_INFO].left && !sections->parts.of[DEBUG_STR].left &&
	    !sections->parts.of[DEBUG_FRAME].left)
		return DWARF_IS_ABSENT;
	/* Lines aren't worth ending the program for, so this may fail. */
	sections->memory = calloc(1, size);
	sections->size = size;
	return sections->memory ? DWARF_IS_FINE : DWARF_IS_TOO_LARGE;
}

static bool leave_in_file(struct debug_sections *sections, const struct stored *stored)
{
	size_t size = sections->parts.of[stored->section].left;

	if (!sections->file || stored->section > DEBUG_STR || stored->packing.header_size ||
	    size < LARGE_SECTION || size != stored->packing.size)
		return false;
	sections->lazy[stored->section].file_offset = stored->header.sh_offset;
	sections->lazy[stored->section].has_piece = memory_zeroed(size / PIECE + 1, sizeof(bool));
	return true;
}

static enum dwarf_trouble fill(struct debug_sections *sections, int fd, const stored_list *list)
{
	uint8_t *next = sections->memory + sections->most_views * VIEW_BYTES;
	bool is_big_endian = sections->header.e_ident[EI_DATA] == ELFDATA2MSB;
	enum dwarf_trouble trouble = DWARF_IS_FINE;

	for (enum debug_section section = 0; section < DEBUG_SECTIONS; section++) {
		sections->parts.of[section].next = next;
		sections->parts.of[section].swapped = is_big_endian != HOST_IS_BIG_ENDIAN;
		VECTOR_EACH(stored, list) {
			if (stored->section != section || trouble)
				continue;
			if (!leave_in_file(sections, stored))
				trouble = unpack(fd, stored, next);
			next += stored->packing.size;
		}
	}
	return trouble;
}

static struct debug_sections *read_sections(struct debug_sections wanted, int fd,
					    enum debug_purpose purpose, enum dwarf_trouble *trouble)
{
	struct debug_sections *sections = memory_copy(&wanted, sizeof(wanted));
	AUTO_ELF *elf = elf_file_open(fd);
	stored_list list = { 0 };

	if (gelf_getehdr(elf, &sections->header))
		list_stored(fd, elf, purpose, &list);
	*trouble = make_room(sections, fd, &list) ?: fill(sections, fd, &list);
	VECTOR_FREE(&list);
	if (!*trouble)
		return sections;
	debug_sections_destroy(sections);
	return NULL;
}

struct debug_sections *debug_sections_read(int fd, enum debug_purpose purpose, size_t views,
					   enum dwarf_trouble *trouble)
{
	views = MIN(views, SIZE_MAX / 4 / VIEW_BYTES);
	return read_sections((struct debug_sections){ .most_views = views }, fd, purpose, trouble);
}

struct debug_sections *debug_sections_read_lazily(struct held_file *file,
						  enum dwarf_trouble *trouble)
{
	return read_sections((struct debug_sections){ .most_views = 1, .file = file },
			     held_file_fd(file), FOR_LINES, trouble);
}

void debug_sections_destroy(struct debug_sections *sections)
{
	if (!sections)
		return;
	VECTOR_EACH(view, &sections->views) {
		dwarf_end(view->dwarf);
		elf_end(view->elf);
	}
	VECTOR_FREE(&sections->views);
	for (size_t i = 0; i < COUNT_OF(sections->lazy); i++)
		free(sections->lazy[i].has_piece);
	free(sections->memory);
	free(sections);
}

const struct debug_parts *debug_sections_parts(const struct debug_sections *sections)
{
	return &sections->parts;
}

struct header_writer {
	uint8_t *next;
	unsigned word_size;
	bool is_big_endian;
};

static void put(struct header_writer *writer, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		*writer->next++ =
			(uint8_t)(value >> 8 * (writer->is_big_endian ? size - 1 - i : i));
}

static void put_section(struct header_writer *writer, size_t name, uint32_t type, size_t offset,
			size_t size)
{
	put(writer, name, sizeof(Elf32_Word));
	put(writer, type, sizeof(Elf32_Word));
	writer->next += (size_t)2 * writer->word_size;
	put(writer, offset, writer->word_size);
	put(writer, size, writer->word_size);
	writer->next += 2 * (sizeof(Elf32_Word) + writer->word_size);
}

/* A view is the file's header, a null section, the table of names and the rest; then the names. */
static void write_view(uint8_t *view, const GElf_Ehdr *header, const struct debug_parts *parts)
{
	enum {
		COUNT = DEBUG_SECTIONS + 2,
		NAMES = sizeof(Elf64_Ehdr) + COUNT * sizeof(Elf64_Shdr)
	};
	bool is_wide = header->e_ident[EI_CLASS] == ELFCLASS64;
	size_t entry_size = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	struct header_writer writer = { view + EI_NIDENT, is_wide ? 8 : 4,
					header->e_ident[EI_DATA] == ELFDATA2MSB };
	size_t name = 1;

	memcpy(view, header->e_ident, EI_NIDENT);
	put(&writer, ET_EXEC, sizeof(Elf32_Half));
	put(&writer, header->e_machine, sizeof(Elf32_Half));
	put(&writer, EV_CURRENT, sizeof(Elf32_Word));
	writer.next += (size_t)2 * writer.word_size;
	put(&writer, sizeof(Elf64_Ehdr), writer.word_size);
	writer.next += sizeof(Elf32_Word) + 3 * sizeof(Elf32_Half);
	put(&writer, entry_size, sizeof(Elf32_Half));
	put(&writer, COUNT, sizeof(Elf32_Half));
	put(&writer, 1, sizeof(Elf32_Half));
	writer.next = view + sizeof(Elf64_Ehdr) + entry_size;
	put_section(&writer, 0, SHT_STRTAB, NAMES, VIEW_BYTES - NAMES);
	for (enum debug_section section = 0; section < DEBUG_SECTIONS; section++) {
		const struct reader *part = &parts->of[section];
		size_t size = strlen(names[section]) + 1;

		if (!part->left || section == DEBUG_CU_INDEX)
			continue;
		memcpy(view + NAMES + name, names[section], size);
		put_section(&writer, name, SHT_PROGBITS, (size_t)(part->next - view), part->left);
		name += size;
	}
}

Dwarf *debug_sections_open(struct debug_sections *sections, const struct debug_parts *parts)
{
	size_t start = sections->views.count * VIEW_BYTES;
	struct view view;

	if (sections->views.count == sections->most_views)
		return NULL;
	write_view(sections->memory + start, &sections->header, parts);
	view.elf = elf_memory((char *)sections->memory + start, sections->size - start);
	view.dwarf = view.elf ? dwarf_begin_elf(view.elf, DWARF_C_READ, NULL) : NULL;
	VECTOR_PUSH(&sections->views, view);
	return view.dwarf;
}

static void need(struct debug_sections *sections, enum debug_section section, uint64_t offset,
		 uint64_t size)
{
	const struct reader *whole = &sections->parts.of[section];
	bool *has_piece = sections->lazy[section].has_piece;

	if (!has_piece || offset >= whole->left)
		return;

	size_t end = (size_t)(offset + MIN(size, whole->left - offset));

	for (size_t at = (size_t)offset / PIECE * PIECE; at < end; at += PIECE) {
		if (has_piece[at / PIECE])
			continue;
		has_piece[at / PIECE] = true;
		sections->failed |= !file_read_at(
			held_file_fd(sections->file), sections->lazy[section].file_offset + at,
			sections->memory + (whole->next - sections->memory) + at,
			MIN(whole->left - at, PIECE));
	}
}

static size_t offset_in(const struct reader *whole, const void *pointer)
{
	return (uintptr_t)pointer - (uintptr_t)whole->next;
}

const char *debug_sections_need_text(struct debug_sections *sections, const char *text)
{
	const struct reader *whole = &sections->parts.of[DEBUG_STR];

	for (size_t at = offset_in(whole, text), step; text && at < whole->left; at += step) {
		step = MIN(PIECE - at % PIECE, whole->left - at);
		need(sections, DEBUG_STR, at, step);
		if (memchr(whole->next + at, 0, step))
			return text;
		if (at + step == whole->left)
			return NULL;
	}
	return text;
}

void debug_sections_need_entry(struct debug_sections *sections, Dwarf_Die *entry)
{
	const struct reader *whole = &sections->parts.of[DEBUG_INFO];

	if (sections->lazy[DEBUG_INFO].has_piece && offset_in(whole, entry->addr) < whole->left)
		debug_sections_need_unit(sections, DEBUG_INFO,
					 dwarf_dieoffset(entry) - dwarf_cuoffset(entry),
					 UINT64_MAX);
}

struct reader debug_sections_need_unit(struct debug_sections *sections, enum debug_section section,
				       uint64_t offset, uint64_t size)
{
	struct reader unit = sections->parts.of[section];

	need(sections, section, offset, sizeof(uint32_t) + sizeof(uint64_t));
	reader_skip(&unit, offset);

	struct reader rest = unit;
	uint64_t length = reader_u32(&rest);

	reader_skip(&rest, length == UINT32_MAX ? reader_u64(&rest) : length);
	if (rest.failed)
		return rest;
	unit.left -= rest.left;
	need(sections, section, offset, MIN(size, unit.left));
	return unit;
}

bool debug_sections_failed(const struct debug_sections *sections)
{
	return sections->failed;
}
#endif
