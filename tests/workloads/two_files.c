/*
 * two_files A B [NOISE]: maps the files at one address in turn. touch_a touches only A, and touch_b
 * only B. With NOISE it waits, makes that many other mappings in each round, and waits again before
 * each of its later touches of B's other pages.
 */
#include "pages.h"

#include <stdint.h>

enum { ROUNDS = 100, PAGES = 64 };

WRITER(touch_a)
WRITER(touch_b)
WRITER(touch_later)

int main(int argc, char **argv)
{
	const int files[] = { open(argv[1], O_RDWR), open(argv[2], O_RDWR) };
	long noise = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	char *start = fresh_pages(PAGES);

	/* So that it has a heap, as real programs do. */
	MUST(sbrk((intptr_t)PAGE) != MAP_FAILED);
	if (noise)
		await_tracer();
	for (int round = 0; round < ROUNDS; round++) {
		MUST(mmap(start, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
			  files[round % 2], 0) == start);
		(round % 2 ? touch_b : touch_a)(start, 1, PAGE);
		for (long i = 0; i < noise; i++)
			munmap(map_pages(1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1), PAGE);
	}
	if (noise)
		dprintf(STDOUT_FILENO, "%p\n", (void *)start);
	for (size_t page = 1; noise && page < PAGES; page++) {
		await_tracer();
		touch_later(start + page * PAGE, 1, PAGE);
	}
	return 0;
}
