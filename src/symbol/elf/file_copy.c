
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "symbol/elf/file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#define HEADER_BYTES (64 * KIB)

enum { STEP = 256 * 1024 };

struct copying {
	int from;
	int to;
	uint64_t size;
	char *room;
	bool failed;
};

static void copy_range(struct copying *copying, uint64_t start, uint64_t size)
{
	uint64_t end = start + MIN(size, copying->size - MIN(start, copying->size));

	for (uint64_t at = start; at < end && !copying->failed; at += STEP) {
		size_t step = (size_t)MIN(end - at, STEP);

		copying->failed =
			!file_read_at(copying->from, at, copying->room, step) ||
			pwrite(copying->to, copying->room, step, (off_t)at) != (ssize_t)step;
	}
}

#if HAVE_ELF
static void copy_tables(struct copying *copying, bool whole)
{
	AUTO_ELF *elf = elf_file_open(copying->from);
	GElf_Ehdr file;
	GElf_Shdr header;
	size_t sections;

	/* Go keeps its names among its data. */
	if (whole || elf_is_go(elf) || !gelf_getehdr(elf, &file) ||
	    elf_getshdrnum(elf, &sections) != 0) {
		copy_range(copying, 0, copying->size);
		return;
	}
	copy_range(copying, file.e_phoff, (uint64_t)file.e_phnum * file.e_phentsize);
	copy_range(copying, file.e_shoff, (uint64_t)sections * file.e_shentsize);
	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		const char *name = elf_section_name(elf, &header);

		if (header.sh_type == SHT_PROGBITS
			    ? text_starts(name, ".plt") || text_starts(name, ".gnu_debug")
			    : header.sh_type != SHT_NOBITS)
			copy_range(copying, header.sh_offset, header.sh_size);
	}
}
#else
static void copy_tables(struct copying *copying, bool whole)
{
	if (whole)
		copy_range(copying, 0, copying->size);
}
#endif

int file_copy_for_names(int fd, bool whole)
{
	CLEANUP(layout_free) struct layout layout = { 0 };
	struct stat status;

	if (!layout_read(fd, &layout) || fstat(fd, &status) != 0)
		return -1;

	AUTO_CLOSE int copy = memfd_create("names", MFD_CLOEXEC);
	AUTO_FREE char *room = memory_resize(NULL, STEP, 1);
	struct copying copying = { fd, copy, (uint64_t)status.st_size, room,
				   ftruncate(copy, status.st_size) != 0 };

	copy_range(&copying, 0, HEADER_BYTES);
	copy_tables(&copying, whole);
	return copying.failed ? -1 : take_fd(&copy);
}
