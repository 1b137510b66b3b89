#include "symbol/elf/layout.h"

#include "base/file.h"

#include <elf.h>
#include <limits.h>

enum { MAX_PROGRAM_HEADERS = 4096, MAX_NOTE_BYTES = 16384 };

struct elf_form {
	int fd;
	uint64_t start; /* Of the ELF file, in that one. */
	bool wide;
	bool swapped;
	struct segment *loader; /* Gets where its path is. */
};

static struct reader read_range(const struct elf_form *form, uint64_t offset, void *room,
				size_t size)
{
	struct reader reader = reader_over(room, size);

	reader.swapped = form->swapped;
	if (!file_read_at(form->fd, form->start + offset, room, size))
		reader_fail(&reader);
	return reader;
}

static uint64_t read_word(const struct elf_form *form, struct reader *reader)
{
	return form->wide ? reader_u64(reader) : reader_u32(reader);
}

static void read_build_id(const struct elf_form *form, const struct segment *notes,
			  struct layout *layout)
{
	uint8_t room[MAX_NOTE_BYTES];
	struct reader reader = read_range(form, notes->file_offset, room,
					  (size_t)MIN(notes->file_size, sizeof(room)));
	struct build_id id = build_id_in_notes(reader);

	if (!id.size)
		return;
	layout->build_id_size = id.size;
	memcpy(layout->build_id, id.bytes, sizeof(id.bytes));
}

static void read_program_header(const struct elf_form *form, struct reader header,
				struct layout *layout)
{
	struct segment segment = { 0 };
	uint32_t type = reader_u32(&header);
	uint32_t flags = form->wide ? reader_u32(&header) : 0;

	segment.file_offset = read_word(form, &header);
	segment.address = read_word(form, &header);
	read_word(form, &header);
	segment.file_size = read_word(form, &header);
	segment.memory_size = read_word(form, &header);
	flags = form->wide ? flags : reader_u32(&header);
	segment.flags = (flags & PF_R ? MAPPING_READ : 0U) | (flags & PF_W ? MAPPING_WRITE : 0U) |
			(flags & PF_X ? MAPPING_EXEC : 0U);
	if (header.failed)
		return;
	if (type == PT_NOTE)
		read_build_id(form, &segment, layout);
	segment.file_offset += form->start;
	if (type == PT_LOAD)
		VECTOR_PUSH(&layout->segments, segment);
	else if (type == PT_INTERP)
		*form->loader = segment;
}

/* Where one table of headers is. */
struct header_table {
	uint64_t offset;
	size_t entry_size;
	size_t count;
};

static bool read_file_header(struct elf_form *form, struct header_table *segments,
			     struct header_table *sections)
{
	uint8_t room[sizeof(Elf64_Ehdr)];

	if (!file_read_at(form->fd, form->start, room, sizeof(room)) ||
	    memcmp(room, ELFMAG, SELFMAG) != 0)
		return false;
	form->wide = room[EI_CLASS] == ELFCLASS64;
	form->swapped = (room[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;

	struct reader header = { room, sizeof(room), form->swapped, false };

	reader_skip(&header,
		    form->wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff));
	segments->offset = read_word(form, &header);
	sections->offset = read_word(form, &header);
	reader_skip(&header, sizeof(Elf32_Word) + sizeof(Elf32_Half));
	segments->entry_size = reader_u16(&header);
	segments->count = reader_u16(&header);
	sections->entry_size = reader_u16(&header);
	sections->count = reader_u16(&header);
	return segments->count <= MAX_PROGRAM_HEADERS &&
	       segments->entry_size == (form->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
}

static bool read_headers(struct elf_form form, struct layout *layout)
{
	struct header_table table;

	if (!read_file_header(&form, &table, &(struct header_table){ 0 }))
		return false;

	AUTO_FREE void *room = memory_zeroed(table.count, table.entry_size);

	for (struct reader entries =
		     read_range(&form, table.offset, room, table.count * table.entry_size);
	     entries.left;)
		read_program_header(&form, reader_slice(&entries, table.entry_size), layout);
	return layout->segments.count > 0;
}

bool layout_read_at(int fd, uint64_t start, struct layout *layout)
{
	return read_headers((struct elf_form){ fd, start, .loader = &(struct segment){ 0 } },
			    layout);
}

uint64_t layout_file_end(int fd, uint64_t start)
{
	CLEANUP(layout_free) struct layout layout = { 0 };
	struct elf_form form = { fd, start };
	struct header_table table;
	uint8_t room[sizeof(Elf64_Shdr)];

	if (!layout_read_at(fd, start, &layout) ||
	    !read_file_header(&form, &(struct header_table){ 0 }, &table))
		return start;

	uint64_t end = start + table.offset + table.count * table.entry_size;

	VECTOR_EACH(segment, &layout.segments)
		end = MAX(end, segment->file_offset + segment->file_size);
	for (size_t i = 0; i < table.count; i++) {
		struct reader entry = read_range(&form, table.offset + i * table.entry_size, room,
						 MIN(table.entry_size, sizeof(room)));

		reader_u32(&entry);

		uint32_t type = reader_u32(&entry);

		read_word(&form, &entry);
		read_word(&form, &entry);

		uint64_t offset = read_word(&form, &entry);
		uint64_t size = read_word(&form, &entry);

		end = type == SHT_NOBITS ? end : MAX(end, start + offset + size);
	}
	return end;
}

char *layout_read_loader(int fd)
{
	CLEANUP(layout_free) struct layout layout = { 0 };
	struct segment loader = { 0 };
	char path[PATH_MAX] = "";

	read_headers((struct elf_form){ fd, .loader = &loader }, &layout);
	return loader.file_size && loader.file_size < sizeof(path) &&
			       file_read_at(fd, loader.file_offset, path, (size_t)loader.file_size)
		       ? string_copy(path)
		       : NULL;
}

void layout_free(struct layout *layout)
{
	VECTOR_FREE(&layout->segments);
	VECTOR_FREE(&layout->sections);
}

bool layout_code_address(const struct layout *layout, uint64_t file_offset, uint64_t *address)
{
	const struct segment *found = NULL;

	/* A program may make any segment executable, but one that is meant to be comes first. */
	VECTOR_EACH(segment, &layout->segments)
		if (file_offset - segment->file_offset < segment->file_size &&
		    (!found || !(found->flags & MAPPING_EXEC)))
			found = segment;
	if (found)
		*address = file_offset - found->file_offset + found->address;
	return found != NULL;
}

bool layout_maps(const struct layout *layout, uint64_t file_offset)
{
	enum { LARGEST_PAGE = 65536 };

	VECTOR_EACH(segment, &layout->segments)
		if (file_offset + LARGEST_PAGE > segment->file_offset &&
		    file_offset < segment->file_offset + segment->file_size)
			return true;
	return false;
}

bool layout_same_segments(const struct layout *a, const struct layout *b)
{
	if (a->segments.count != b->segments.count)
		return false;
	for (size_t i = 0; i < a->segments.count; i++) {
		const struct segment *one = &a->segments.items[i];
		const struct segment *other = &b->segments.items[i];

		if (one->address != other->address || one->memory_size != other->memory_size ||
		    one->file_offset != other->file_offset)
			return false;
	}
	return true;
}

struct build_id layout_read_build_id(int fd)
{
	struct layout layout = { 0 };

	layout_read(fd, &layout);
	layout_free(&layout);
	return layout_build_id(&layout);
}

const struct section *layout_section(const struct layout *layout, uint64_t address)
{
	VECTOR_EACH(section, &layout->sections)
		if (address - section->address < section->size)
			return section;
	return NULL;
}
