#include "symbol/layout.h"

#include "base/file.h"
#include "base/reader.h"

#include <elf.h>

enum { MAX_PROGRAM_HEADERS = 4096, MAX_NOTE_BYTES = 4096 };

struct elf_form {
	int fd;
	bool wide;
	bool swapped;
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

	while (reader.left) {
		uint64_t name_size = reader_u32(&reader);
		uint64_t size = reader_u32(&reader);
		uint32_t type = reader_u32(&reader);
		const char *name = reader_bytes(&reader, (name_size + 3) / 4 * 4);
		const uint8_t *bytes = reader_bytes(&reader, size);

		if (!reader.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			layout->build_id_size = (uint32_t)MIN(size, MAX_BUILD_ID);
			memcpy(layout->build_id, bytes, layout->build_id_size);
		}
		reader_skip(&reader, -size % 4);
	}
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
	else if (type == PT_NOTE)
		read_build_id(form, &segment, layout);
}

bool layout_read(int fd, struct layout *layout)
{
	uint8_t room[sizeof(Elf64_Ehdr)];

	if (!file_read_at(fd, 0, room, sizeof(room)) || memcmp(room, ELFMAG, SELFMAG) != 0)
		return false;

	struct elf_form form = { fd, room[EI_CLASS] == ELFCLASS64,
				 (room[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN };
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

void layout_free(struct layout *layout)
{
	VECTOR_FREE(&layout->segments);
	VECTOR_FREE(&layout->sections);
}

bool layout_code_address(const struct layout *layout, uint64_t file_offset, uint64_t *address)
{
	VECTOR_EACH(segment, &layout->segments) {
		if (segment->flags & MAPPING_EXEC &&
		    file_offset - segment->file_offset < segment->file_size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

const struct section *layout_section(const struct layout *layout, uint64_t address)
{
	VECTOR_EACH(section, &layout->sections)
		if (address - section->address < section->size)
			return section;
	return NULL;
}
