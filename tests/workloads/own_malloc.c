/* An allocator of the program's own, whose first call maps the memory for all. */
#include "pages.h"

KEEP_NAME void *malloc(size_t size)
{
	static char *next;

	if (!next)
		next = mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0);
	next += (size + 15) & -(size_t)16;
	return next - ((size + 15) & -(size_t)16);
}

void free(void *block)
{
	(void)block;
}
