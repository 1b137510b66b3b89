/*
 * patterns PAGES [ROUNDS]: fills that many pages in order, then as many in a scattered order, with
 * a pause before each. Each round after the first gives the pages up and does it again.
 */
#include "pages.h"

WRITER(fill_in_order)

KEEP_NAME void walk_at_random(volatile char *start, const size_t *order, size_t pages, size_t page)
{
	for (size_t i = 0; i < pages; i++)
		start[order[i] * page] = 1;
}

int main(int argc, char **argv)
{
	MUST(argc > 1);

	size_t pages = strtoul(argv[1], NULL, 10);
	size_t rounds = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
	size_t *order = calloc(pages, sizeof(*order));
	char *memory = fresh_pages(2 * pages);

	MUST(order);
	for (size_t i = 0; i < pages; i++) {
		size_t other = (size_t)random() % (i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	for (size_t round = 0; round < rounds; round++) {
		usleep(50000);
		fill_in_order(memory, pages, PAGE);
		usleep(50000);
		walk_at_random(memory + pages * PAGE, order, pages, PAGE);
		madvise(memory, 2 * pages * PAGE, MADV_DONTNEED);
	}
	free(order);
	return 0;
}
