/* direct_calls [memory]: replaces parts of mappings by calls that don't pass through libc. */
#include "owners.h"

#include "../../src/live/allocations/raw.h"

OWNER(mmap, mmap(old, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

static char *named_mapping(void)
{
	char *start = by_mmap(NULL, 8 * PAGE);

	expect(start, "by_mmap", 8 * PAGE);
	return start;
}

static void replaced_by_memory(void)
{
	const int rights = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
	char *start = named_mapping();
	char *other = fresh_pages(2);

	MUST(RAW(SYS_munmap, start, 2 * PAGE) == 0);
	MUST((char *)RAW(RAW_MMAP, start, 2 * PAGE, rights, flags, -1) == start);
	expect_at(start, "-", 0);
	MUST((char *)RAW(RAW_MMAP, start + 2 * PAGE, PAGE, rights, flags | MAP_FIXED, -1) ==
	     start + 2 * PAGE);
	expect_at(start + 2 * PAGE, "-", 0);
	MUST(mprotect(start + 7 * PAGE, PAGE, PROT_READ) == 0);
	expect_at(start + 6 * PAGE, "by_mmap", 8 * PAGE);
	MUST((char *)RAW(SYS_mremap, other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			 start + 4 * PAGE) == start + 4 * PAGE);
	expect_at(start + 4 * PAGE, "-", 0);
}

static void replaced_by_file(void)
{
	const int fd = memfd_create("file", 0);
	char *start = named_mapping();

	MUST(ftruncate(fd, (off_t)PAGE) == 0 && RAW(SYS_munmap, start, PAGE) == 0);
	MUST((char *)RAW(RAW_MMAP, start, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd) == start);
	expect_at(start, "-", 0);
	expect_at(start + 6 * PAGE, "by_mmap", 8 * PAGE);
}

int main(int count, char **words)
{
	without_huge_pages();
	replaced_by_file();
	if (count > 1)
		replaced_by_memory();
	return 0;
}
