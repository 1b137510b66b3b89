/* on_demand: for each number that it reads, faults on that many pages, and then prints "done". */
#include "pages.h"

WRITER(demanded_pages)

int main(void)
{
	char line[32];

	MUST(puts("ready") >= 0 && fflush(stdout) == 0);
	while (fgets(line, sizeof(line), stdin)) {
		/* Asking for none runs every instruction, after which the counts are exact. */
		size_t pages = strtoul(line, NULL, 10);
		char *start = fresh_pages(pages + 1);

		demanded_pages(start, pages, PAGE);
		MUST(munmap(start, (pages + 1) * PAGE) == 0);
		MUST(puts("done") >= 0 && fflush(stdout) == 0);
	}
	/* No handlers, whose pages would fault. */
	_exit(0);
}
