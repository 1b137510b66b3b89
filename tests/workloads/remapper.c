/*
 * remapper COUNT: changes its mappings COUNT times, then reads a file mapped over older memory, and
 * prints where.
 */
#include "pages.h"

READER(read_newcomer)

int main(int argc, char **argv)
{
	char *place = fresh_pages(1);
	char *busy = fresh_pages(1);
	int fd = open(argv[0], O_RDONLY);

	MUST(argc == 2 && fd >= 0);
	await_tracer();
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		MUST(mprotect(busy, PAGE, i % 2 ? PROT_NONE : PROT_READ) == 0);
	MUST(mmap(place, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == place);
	read_newcomer(place, 1, PAGE);
	printf("%p\n", place);
	return 0;
}
