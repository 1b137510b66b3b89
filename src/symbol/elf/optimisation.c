#include "symbol/elf/optimisation.h"

#include "base/file.h"
#include "base/units.h"
#include "symbol/elf/file.h"

#if HAVE_ELF
#define MAX_NAME_BYTES (4 * MIB)

/* Parts of the names of functions so small that any optimiser inlines them. */
static const char *const marks[] = {
	"11_M_max_size", /* libstdc++ */
	"17__libcpp_allocate", /* libc++ */
	"18precondition_check", /* Rust, since 1.78 */
	"4core3mem7replace",
};

bool elf_is_unoptimised(int fd)
{
	AUTO_ELF *elf = elf_file_open(fd);
	GElf_Shdr header;

	if (!elf_find_section(elf, ".strtab", &header))
		return false;

	size_t size = (size_t)MIN(header.sh_size, MAX_NAME_BYTES);
	AUTO_FREE char *names = memory_resize(NULL, size + 1, 1);

	if (!file_read_at(fd, header.sh_offset, names, size))
		return false;
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (memmem(names, size, marks[i], strlen(marks[i])))
			return true;
	return false;
}
#else
bool elf_is_unoptimised(int fd)
{
	return false;
}
#endif
