/*
 * family [HOW]: a process with a child, a grandchild, and a child of its second thread, each under
 * that name. When a byte arrives, each faults on 100 pages in `member_pages`. HOW may be:
 *   guarded    The child refuses tracing, and the grandchild allows it.
 *   stays      It prints "done" when the rest have ended, and lives on.
 *   populates  The same, and the grandchild also fills 100 pages with no event.
 *   heir       None waits for another, and the grandchild leaves a child that faults last of all.
 *   forking    Till the byte, slow forks add members and brief processes. It prints the members'
 * sum.
 */
#include "pages.h"

#include <poll.h>
#include <sys/prctl.h>

enum { PAGES = 100, MAX_FORKS = 400, BALLAST_PAGES = 30000 };

WRITER(member_pages)

static const char *how = "";
static int gate[2], ready[2], elders[2];
static size_t members = 4;

static int is(const char *word)
{
	return strcmp(how, word) == 0;
}

static void await_closing(int *pipe_ends)
{
	char byte;

	close(pipe_ends[1]);
	MUST(read(pipe_ends[0], &byte, 1) == 0);
}

static void work(void)
{
	await_closing(gate);
	member_pages(fresh_pages(PAGES), PAGES, PAGE);
}

static void finish(void)
{
	while (!is("heir") && wait(NULL) > 0)
		;
	_exit(0);
}

static void be(const char *name)
{
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_DUMPABLE, !(is("guarded") && strcmp(name, "child") == 0));
	MUST(write(ready[1], "", 1) == 1);
	work();
}

static void be_grandchild(void)
{
	be("grandchild");
	if (is("populates"))
		map_pages(PAGES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
	if (is("heir") && fork() == 0) {
		prctl(PR_SET_NAME, "heir");
		await_closing(elders);
		/* Time for a tracer to stop too soon. */
		usleep(300000);
		member_pages(fresh_pages(PAGES), PAGES, PAGE);
	}
	finish();
}

static void *second_thread(void *unused)
{
	if (fork() == 0) {
		be("of_thread");
		finish();
	}
	/* Its child would pass to the first thread if it ended. */
	for (;;)
		pause();
	return unused;
}

static void keep_forking(void)
{
	/* Copying its page tables makes each fork take milliseconds. */
	memset(fresh_pages(BALLAST_PAGES), 1, BALLAST_PAGES * PAGE);
	MUST(write(STDOUT_FILENO, "ready\n", 6) == 6);
	for (int i = 0;
	     !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, i < MAX_FORKS ? 0 : -1); i++) {
		members += i % 2;
		if (fork() != 0)
			continue;
		if (i % 2)
			work();
		else
			usleep(i % 4 ? 5000 : 0);
		_exit(0);
	}
	dprintf(STDOUT_FILENO, "%zu\n", members);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char byte;

	how = argc > 1 ? argv[1] : how;
	MUST(pipe(gate) == 0 && pipe(ready) == 0 && pipe(elders) == 0);
	if (fork() == 0) {
		if (fork() == 0)
			be_grandchild();
		be("child");
		finish();
	}
	MUST(pthread_create(&thread, NULL, second_thread, NULL) == 0);
	for (int i = 0; i < 3; i++)
		MUST(read(ready[0], &byte, 1) == 1);
	if (is("forking"))
		keep_forking();
	else
		await_tracer();
	work();
	if (is("stays") || is("populates")) {
		while (wait(NULL) > 0)
			;
		MUST(write(STDOUT_FILENO, "done\n", 5) == 5);
		pause();
	}
	finish();
}
