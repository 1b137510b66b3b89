/* Its first thread ends; once released, another takes 64 faults in write_pages. */
#include "pages.h"

WRITER(write_pages)

static pthread_t leader;

static void *work(void *unused)
{
	pthread_join(leader, NULL);
	await_tracer();
	write_pages(fresh_pages(64), 64, PAGE);
	exit(0);
}

int main(void)
{
	pthread_t worker;

	leader = pthread_self();
	MUST(pthread_create(&worker, NULL, work, NULL) == 0);
	pthread_exit(NULL);
}
