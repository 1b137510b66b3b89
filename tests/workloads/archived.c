/*
 * archived FILE OFFSET...: maps the library at each offset of FILE, as Android's loader does, and
 * calls its entry. With -DNAME, this is such a library, whose entry writes PAGES pages of `table`.
 */
#ifdef NAME
enum { LARGEST_PAGE = 65536 };

static volatile char table[PAGES * LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE)));

static __attribute__((noinline)) int NAME(void)
{
	for (unsigned long i = 0; i < sizeof(table); i += LARGEST_PAGE)
		table[i] = 1; /* store */
	return table[1];
}

int entry(void)
{
	return NAME() + 1;
}
#else
#include "pages.h"

#include <link.h>

static void map_segment(int fd, off_t start, char *base, const ElfW(Phdr) * segment)
{
	int access = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		     (segment->p_flags & PF_X ? PROT_EXEC : 0);
	size_t low = segment->p_vaddr & -PAGE;
	size_t middle =
		segment->p_filesz ? (segment->p_vaddr + segment->p_filesz + PAGE - 1) & -PAGE : low;
	size_t high = segment->p_vaddr + segment->p_memsz;

	if (middle > low)
		MUST(mmap(base + low, middle - low, access, MAP_PRIVATE | MAP_FIXED, fd,
			  start + (off_t)(segment->p_offset & -PAGE)) != MAP_FAILED);
	if (high > middle) {
		MUST(mmap(base + middle, high - middle, access,
			  MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
		madvise(base + middle, high - middle, MADV_NOHUGEPAGE);
	}
}

KEEP_NAME int run_library(int fd, off_t start)
{
	char *base = map_pages((16 << 20) / PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;

	MUST(pread(fd, &header, sizeof(header), start) == sizeof(header));
	for (size_t i = 0; i < header.e_phnum; i++) {
		MUST(pread(fd, &segment, sizeof(segment),
			   start + (off_t)(header.e_phoff + i * sizeof(segment))) > 0);
		if (segment.p_type == PT_LOAD)
			map_segment(fd, start, base, &segment);
	}
	return ((int (*)(void))(base + header.e_entry))() - 1;
}

int main(int count, char **words)
{
	int fd = open(words[1], O_RDONLY);

	MUST(fd >= 0);
	for (int i = 2; i < count; i++)
		MUST(run_library(fd, (off_t)strtol(words[i], NULL, 0)) == 0);
	return 0;
}
#endif
