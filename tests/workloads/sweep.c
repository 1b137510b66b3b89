/* sweep MIB: reads each page of a mapping that large once, which takes little real memory. */
#include "pages.h"

READER(sweep_pages)

int main(int argc, char **argv)
{
	MUST(argc == 2);
	size_t pages = strtoul(argv[1], NULL, 10) * ((1 << 20) / PAGE);
	char *start = map_pages(pages, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	madvise(start, pages * PAGE, MADV_NOHUGEPAGE);
	sweep_pages(start, pages, PAGE);
	return 0;
}
