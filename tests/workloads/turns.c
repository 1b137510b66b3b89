/*
 * turns THREADS ROUNDS: threads on one CPU take turns at the same faults, so that each can be under
 * another tracer in the same conditions. Prints their ids, and later a line for each round with
 * each thread's CPU nanoseconds per fault.
 */
#include "pages.h"

#include <sched.h>
#include <semaphore.h>

enum { WINDOW_PAGES = 1000, MAX_THREADS = 16 };

WRITER(turn_pages)

struct player {
	sem_t turn;
	pid_t tid;
	long long cpu_ns;
};

static sem_t done;
static char *window;

static void *play(void *context)
{
	struct player *player = context;

	for (player->tid = gettid(); sem_post(&done) == 0 && sem_wait(&player->turn) == 0;) {
		long long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		turn_pages(window, WINDOW_PAGES, PAGE);
		player->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct player players[MAX_THREADS];
	cpu_set_t here;
	pthread_t thread;

	MUST(argc == 3);

	long count = strtol(argv[1], NULL, 10), rounds = strtol(argv[2], NULL, 10);

	MUST(count >= 1 && count <= MAX_THREADS);
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	MUST(sched_setaffinity(0, sizeof(here), &here) == 0);
	window = fresh_pages(WINDOW_PAGES);
	sem_init(&done, 0, 0);
	for (long i = 0; i < count; i++) {
		sem_init(&players[i].turn, 0, 0);
		MUST(pthread_create(&thread, NULL, play, &players[i]) == 0 && sem_wait(&done) == 0);
		printf("%d%c", players[i].tid, i + 1 < count ? ' ' : '\n');
	}
	fflush(stdout);
	await_tracer();
	for (long round = 0; round < rounds; round++) {
		for (long i = 0; i < count; i++) {
			MUST(sem_post(&players[(i + round) % count].turn) == 0 &&
			     sem_wait(&done) == 0);
			madvise(window, WINDOW_PAGES * PAGE, MADV_DONTNEED);
		}
		for (long i = 0; i < count; i++)
			printf("%lld%c", players[i].cpu_ns / WINDOW_PAGES,
			       i + 1 < count ? ' ' : '\n');
	}
	return 0;
}
