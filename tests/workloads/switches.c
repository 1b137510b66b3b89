/*
 * switches: two threads on one CPU hand a turn back and forth. Prints the nanoseconds of a round
 * trip, as the median of 41 bursts.
 */
#include "pages.h"

#include <sched.h>
#include <semaphore.h>

enum { BURSTS = 41, TRIPS = 1000 };

static sem_t there, back;

static void *answer(void *unused)
{
	while (sem_wait(&there) == 0 && sem_post(&back) == 0)
		;
	return unused;
}

static int by_time(const void *a, const void *b)
{
	return (int)(*(const long long *)a - *(const long long *)b);
}

int main(void)
{
	long long trips_ns[BURSTS];
	cpu_set_t here;
	pthread_t thread;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	MUST(sched_setaffinity(0, sizeof(here), &here) == 0);
	MUST(sem_init(&there, 0, 0) == 0 && sem_init(&back, 0, 0) == 0);
	MUST(pthread_create(&thread, NULL, answer, NULL) == 0);
	for (unsigned burst = 0; burst < BURSTS; burst++) {
		long long began_ns = clock_ns(CLOCK_MONOTONIC);

		for (unsigned trip = 0; trip < TRIPS; trip++)
			MUST(sem_post(&there) == 0 && sem_wait(&back) == 0);
		trips_ns[burst] = (clock_ns(CLOCK_MONOTONIC) - began_ns) / TRIPS;
	}
	qsort(trips_ns, BURSTS, sizeof(*trips_ns), by_time);
	printf("%lld\n", trips_ns[BURSTS / 2]);
	return 0;
}
