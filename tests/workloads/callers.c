/* Faults inside libc and the kernel, on behalf of lines that end with their function's name. */
#include "pages.h"

#include <alloca.h>

enum { PAGES = 40 };

static volatile size_t size;
static volatile int calls; /* Counted after a call, so that it is no tail call. */

static KEEP_NAME void clears(char *start)
{
	memset(start, 1, size); /* clears */
	calls++;
}

/* Its frame is the twin of the one above, so only a return address tells their faults apart. */
static KEEP_NAME void clears_too(char *start)
{
	memset(start, 2, size); /* clears_too */
	calls++;
}

static KEEP_NAME void reads(char *start)
{
	int fd = open("/dev/zero", O_RDONLY);

	MUST(read(fd, start, size) > 0); /* reads */
	close(fd);
}

static KEEP_NAME void stores(char *start)
{
	for (size_t at = 0; at < size; at += PAGE)
		((volatile char *)start)[at] = 1; /* stores */
}

static KEEP_NAME void wrapper(char *start)
{
	memset(start, 3, size); /* wrapper */
	calls++;
}

static KEEP_NAME void wraps(char *start)
{
	wrapper(start); /* wraps */
	calls++;
}

static KEEP_NAME void grows_frame(char *start)
{
	volatile char *room = alloca(size % 2 + 40);

	*room = 1;
	memset(start, *room, size); /* grows_frame */
	calls++;
}

int main(int argc, char **argv)
{
	void (*const functions[])(
		char *) = { clears, clears_too, reads, stores, wraps, grows_frame };
	const size_t count = sizeof(functions) / sizeof(*functions);
	char *start = fresh_pages(count * PAGES);

	size = PAGE;
	if (argc > 1 && strcmp(argv[1], "crash") == 0)
		clears(map_pages(1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1));
	fprintf(stderr, "pages %zu %zu\n", (size_t)start, count * PAGES * PAGE);
	for (size_t i = 0; i < count * PAGES; i++)
		functions[i % count](start + i * PAGE);
	return 0;
}
