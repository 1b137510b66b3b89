/* calls: known syscalls around known faults. Prints the address that it maps. */
#include "pages.h"

#include <sys/syscall.h>

WRITER(touch)

int main(void)
{
	const struct timespec pause = { .tv_nsec = 20000000 };
	char *pages = map_pages(3, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	touch(pages, 3, PAGE);
	MUST(madvise(pages, 3 * PAGE, MADV_DONTNEED) == 0);
	MUST(mprotect(pages, 3 * PAGE, PROT_NONE) == 0);
	MUST(mremap(pages, 3 * PAGE, PAGE, MREMAP_MAYMOVE) == pages);
	MUST(munmap(pages, PAGE) == 0);
	for (int i = 0; i < 5; i++)
		MUST(fchdir(-7) != 0);
	MUST(nanosleep(&pause, NULL) == 0);
	MUST(syscall(SYS_getppid) > 0 && syscall(9999) < 0);
	printf("%p\n", (void *)pages);
	return 0;
}
