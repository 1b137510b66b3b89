/*
 * sibling: prints the id of a second thread. When a byte arrives, the first thread maps a file and
 * faults 30 times in `first_thread`; the second then reads that file's page in `second_thread`,
 * and starts a third, which faults in `third_thread`.
 */
#include "pages.h"

#include <sys/syscall.h>

WRITER(first_thread)
READER(second_thread)
WRITER(third_thread)

static pthread_barrier_t step;
static char *mapped;
static long second_id;

static void *run_third(void *unused)
{
	third_thread(fresh_pages(5), 5, PAGE);
	return unused;
}

static void *run_second(void *unused)
{
	pthread_t third;

	second_id = syscall(SYS_gettid);
	pthread_barrier_wait(&step);
	pthread_barrier_wait(&step);
	second_thread(mapped, 1, PAGE);
	MUST(pthread_create(&third, NULL, run_third, NULL) == 0);
	pthread_join(third, NULL);
	return unused;
}

int main(void)
{
	pthread_t second;

	pthread_barrier_init(&step, NULL, 2);
	MUST(pthread_create(&second, NULL, run_second, NULL) == 0);
	pthread_barrier_wait(&step);
	printf("%ld\n", second_id);
	fflush(stdout);
	await_tracer();
	mapped = map_pages(1, PROT_READ, MAP_PRIVATE, open("/etc/passwd", O_RDONLY));
	first_thread(fresh_pages(30), 30, PAGE);
	pthread_barrier_wait(&step);
	pthread_join(second, NULL);
	return 0;
}
