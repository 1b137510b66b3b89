/*
 * unusual_pages hugetlb BYTES: writes two reserved huge pages of that size, and has a child copy
 * one. unusual_pages numa: reads and writes the same memory until NUMA balancing has hidden it all
 * once.
 */
#include "pages.h"

#include <sys/resource.h>

enum { HINTED_PAGES = 64 };

WRITER(write_reserved)
WRITER(copy_reserved)
WRITER(prepare)
READER(read_hinted)
WRITER(write_hinted)

static void use_reserved(size_t size)
{
	char *start = map_pages(2 * size / PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB |
					__builtin_ctzl(size) << MAP_HUGE_SHIFT,
				-1);

	write_reserved(start, 2, size);
	if (fork() == 0) {
		copy_reserved(start + size - PAGE, 1, size);
		_exit(0);
	}
	wait(NULL);
}

static long minor_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt;
}

static void *rest(void *nothing)
{
	pause();
	return nothing;
}

static void await_hints(void)
{
	char *start = fresh_pages(2UL * HINTED_PAGES);
	pthread_t thread;

	/* The kernel leaves alone the pages of a process with one thread, if they are near it. */
	MUST(pthread_create(&thread, NULL, rest, NULL) == 0);
	prepare(start, 2UL * HINTED_PAGES, PAGE);
	for (long before = minor_faults(); minor_faults() - before < 3L * HINTED_PAGES;) {
		read_hinted(start, HINTED_PAGES, PAGE);
		write_hinted(start + HINTED_PAGES * PAGE, HINTED_PAGES, PAGE);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3)
		use_reserved(strtoul(argv[2], NULL, 10));
	else
		await_hints();
	return 0;
}
