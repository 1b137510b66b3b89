/*
 * spawner: starts threads all the while that a tracer attaches. When a byte arrives, each faults
 * on 10 pages in `spawned_thread`, and it prints how many threads there were.
 */
#include "pages.h"

#include <stdatomic.h>

enum { PAGES = 10, IDLE_THREADS = 200, MAX_THREADS = 1200, STACK_BYTES = 256 << 10 };

WRITER(spawned_thread)

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t threads[MAX_THREADS];
static size_t count;
static atomic_bool stop;

static void *work(void *unused)
{
	pthread_rwlock_rdlock(&gate);
	spawned_thread(fresh_pages(PAGES), PAGES, PAGE);
	return unused;
}

static void start_one(void)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	MUST(pthread_create(&threads[count++], &attributes, work, NULL) == 0);
}

static void *spawn(void *unused)
{
	for (; !stop && count < MAX_THREADS; usleep(500))
		start_one();
	return unused;
}

int main(void)
{
	pthread_t spawner;

	pthread_rwlock_wrlock(&gate);
	while (count < IDLE_THREADS)
		start_one();
	MUST(pthread_create(&spawner, NULL, spawn, NULL) == 0);
	await_tracer();
	stop = 1;
	pthread_join(spawner, NULL);
	pthread_rwlock_unlock(&gate);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%zu\n", count);
	return 0;
}
