/* For linking jemalloc in. It never touches its blocks, so the faults are the allocator's own. */
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) static void asks(void)
{
	for (int i = 0; i < 5000; i++)
		kept = malloc(20000);
}

int main(void)
{
	asks();
	return 0;
}
