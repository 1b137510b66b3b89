/* release GROWING SHRINKING: two versions of a program. With -DNEW all its code moves. */
#include "pages.h"

#include <alloca.h>

#ifdef NEW
WRITER(added)
#else
WRITER(removed)
#endif
WRITER(steady)
WRITER(growing)
WRITER(shrinking)
WRITER(deep_in_a_thread)

static void *use_stack(void *unused)
{
	deep_in_a_thread((char *)alloca(34 * PAGE) + 2 * PAGE, 30, PAGE);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	MUST(argc == 3);
	size_t grown = strtoul(argv[1], NULL, 10), shrunk = strtoul(argv[2], NULL, 10);

#ifdef NEW
	added(fresh_pages(70), 70, PAGE);
#else
	removed(fresh_pages(90), 90, PAGE);
#endif
	steady(fresh_pages(1000), 1000, PAGE);
	steady(fresh_pages(2000), 2000, PAGE);
	growing(fresh_pages(grown), grown, PAGE);
	shrinking(fresh_pages(shrunk), shrunk, PAGE);
	for (size_t i = 0; i < 2; i++)
		MUST(pthread_create(&threads[i], NULL, use_stack, NULL) == 0);
	for (size_t i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
