/* turns FAULTS: three functions fault by turns, on one page and at one instruction of memset. */
#include "pages.h"

static volatile size_t size = 64;
static volatile int calls;

#define CLEARER(name, value)                   \
	static KEEP_NAME void name(char *page) \
	{                                      \
		memset(page, value, size);     \
		calls++;                       \
	}

CLEARER(first, 1)
CLEARER(second, 2)
CLEARER(third, 3)

int main(int argc, char **argv)
{
	void (*const functions[])(char *) = { first, second, third };
	size_t faults = strtoul(argv[1], NULL, 10);
	char *page = fresh_pages(1);

	printf("%p\n", (void *)page);
	for (size_t i = 0; i < faults; i++) {
		functions[i % 3](page);
		MUST(madvise(page, PAGE, MADV_DONTNEED) == 0);
	}
	return 0;
}
