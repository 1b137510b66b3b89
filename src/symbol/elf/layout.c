#include "symbol/elf/layout.h"

#include "base/file.h"

#include <elf.h>
#include <limits.h>

enum { MAX_PROGRAM_HEADERS = 4096, MAX_NOTE_BYTES = 16384 };

struct elf_form {
	int fd;
	bool wide;
	bool swapped;
	struct segment *loader; /* Gets where its path is. */
};

static struct reader read_range(const struct elf_form *form, uint64_t offset, void *room,
				size_t size)
{
	struct reader reader = reader_over(room, size);

	reader.swapped = form->swapped;
	if (!file_read_at(form->fd, offset, room, size))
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
	if (type == PT_LOAD)
		VECTOR_PUSH(&layout->segments, segment);
	else if (type == PT_INTERP)
		*form->loader = segment;
	else if (type == PT_NOTE)
		read_build_id(form, &segment, layout);
}

static bool read_headers(int fd, struct layout *layout, struct segment *loader)
{
	uint8_t room[sizeof(Elf64_Ehdr)];

	if (!file_read_at(fd, 0, room, sizeof(room)) || memcmp(room, ELFMAG, SELFMAG) != 0)
		return false;

	struct elf_form form = { fd, room[EI_CLASS] == ELFCLASS64,
				 (room[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN, loader };
	struct reader header = { room, sizeof(room), form.swapped, false };

	reader_skip(&header,
		    form.wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff));

	uint64_t offset = read_word(&form, &header);

	read_word(&form, &header);
	reader_skip(&header, sizeof(Elf32_Word) + sizeof(Elf32_Half));

	size_t entry_size = reader_u16(&header);
	size_t count = reader_u16(&header);

	if (count > MAX_PROGRAM_HEADERS ||
	    entry_size != (form.wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
		return false;

	AUTO_FREE void *table = memory_zeroed(count, entry_size);

	for (struct reader entries = read_range(&form, offset, table, count * entry_size);
	     entries.left;)
		read_program_header(&form, reader_slice(&entries, entry_size), layout);
	return layout->segments.count > 0;
}

bool layout_read(int fd, struct layout *layout)
{
	return read_headers(fd, layout, &(struct segment){ 0 });
}

char *layout_read_loader(int fd)
{
	CLEANUP(layout_free) struct layout layout = { 0 };
	struct segment loader = { 0 };
	char path[PATH_MAX] = "";

	read_headers(fd, &layout, &loader);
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
