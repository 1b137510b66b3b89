/* A library to preload, whose memset faults in a function that stripping leaves with no name. */
#include <string.h>

static __attribute__((noinline)) void fill(volatile char *start, int value, size_t size)
{
	while (size--)
		*start++ = (char)value;
}

void *memset(void *start, int value, size_t size)
{
	fill(start, value, size);
	return start;
}
