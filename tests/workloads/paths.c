/*
 * paths [swap]: prints the id of a worker thread. When a byte arrives, the worker faults PAGES
 * times in each of `new_page`, `copied_page` and perhaps `swapped_page`, while its sibling keeps
 * faulting on shared memory.
 */
#include "pages.h"

#include <semaphore.h>
#include <sys/syscall.h>

enum { PAGES = 4 };

WRITER(prepare)
WRITER(new_page)
WRITER(copied_page)
READER(swapped_page)
WRITER(sibling_page)

static sem_t to_worker, to_sibling;
static char *copied, *swapped;
static long worker_id;

static void *work(void *unused)
{
	char *fresh = fresh_pages(PAGES);
	size_t page = PAGE;

	worker_id = syscall(SYS_gettid);
	for (size_t i = 0; i < PAGES; i++) {
		sem_post(&to_sibling);
		while (sem_wait(&to_worker) != 0)
			;
		new_page(fresh + i * page, 1, page);
		copied_page(copied + i * page, 1, page);
		if (swapped)
			swapped_page(swapped + i * page, 1, page);
	}
	sem_post(&to_sibling);
	return unused;
}

/* A child shares the pages for as long as this process lives. */
static char *pages_to_copy(void)
{
	char *pages = fresh_pages(PAGES);
	int ends[2];

	prepare(pages, PAGES, PAGE);
	MUST(pipe(ends) == 0);
	if (fork() == 0) {
		close(ends[1]);
		_exit((int)read(ends[0], pages, 1));
	}
	return pages;
}

int main(int count, char **words)
{
	char *shared = map_pages(PAGES, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	pthread_t worker;

	copied = pages_to_copy();
	if (count > 1) {
		swapped = fresh_pages(PAGES);
		prepare(swapped, PAGES, PAGE);
		MUST(madvise(swapped, PAGES * PAGE, MADV_PAGEOUT) == 0);
	}
	MUST(sem_init(&to_worker, 0, 0) == 0 && sem_init(&to_sibling, 0, 0) == 0);
	MUST(pthread_create(&worker, NULL, work, NULL) == 0);
	sem_wait(&to_sibling);
	printf("%ld\n", worker_id);
	fflush(stdout);
	await_tracer();
	for (size_t i = 0; i < PAGES; i++) {
		sem_post(&to_worker);
		sibling_page(shared + i * PAGE, 1, PAGE);
		while (sem_wait(&to_sibling) != 0)
			;
	}
	pthread_join(worker, NULL);
	return 0;
}
