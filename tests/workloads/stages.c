/*
 * stages STEP...: one thread takes the steps in turn, while the first waits for it.
 *   name=NAME   touch=PAGES   populate=PAGES (no events)   read=PAGES (in kernel mode)
 *   sleep=MS    wait (for a tracer)   helper=PAGES (a thread that renames itself and populates)
 *   linger=MS (keeps the process alive after the thread)   exec=PROGRAM
 */
#include "pages.h"

WRITER(touch_pages)

static useconds_t linger_ms;

static void populate(size_t pages)
{
	char *start = fresh_pages(pages);

	MUST(mlock(start, pages * PAGE) == 0 && munlock(start, pages * PAGE) == 0);
}

static void *help(void *pages)
{
	pthread_setname_np(pthread_self(), "helper");
	usleep(100000);
	populate(*(size_t *)pages);
	return NULL;
}

static void take_step(char *step)
{
	char *name = strsep(&step, "=");
	pthread_t helper;

	step = step ?: "";

	size_t number = strtoul(step, NULL, 10);

	if (strcmp(name, "name") == 0)
		pthread_setname_np(pthread_self(), step);
	else if (strcmp(name, "touch") == 0)
		touch_pages(fresh_pages(number), number, PAGE);
	else if (strcmp(name, "populate") == 0)
		populate(number);
	else if (strcmp(name, "read") == 0)
		MUST(read(open("/dev/zero", O_RDONLY), fresh_pages(number), number * PAGE) > 0);
	else if (strcmp(name, "sleep") == 0)
		usleep(1000 * number);
	else if (strcmp(name, "wait") == 0)
		await_tracer();
	else if (strcmp(name, "linger") == 0)
		linger_ms = number;
	else if (strcmp(name, "exec") == 0)
		MUST(execl(step, step, (char *)NULL) == 0);
	else
		MUST(pthread_create(&helper, NULL, help, &number) == 0 &&
		     pthread_join(helper, NULL) == 0);
}

static void *take_steps(void *steps)
{
	for (char **step = steps; *step; step++)
		take_step(*step);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	MUST(argc > 1 && pthread_create(&thread, NULL, take_steps, argv + 1) == 0);
	pthread_join(thread, NULL);
	usleep(1000 * linger_ms);
	return 0;
}
