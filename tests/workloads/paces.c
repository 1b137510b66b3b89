/*
 * One function faults for two callers: `trickle` takes a tenth of its faults slowly, and `burst`
 * the rest while the parent, which is the tracer, is stopped.
 */
#include "pages.h"

#include <signal.h>

enum { STEPS = 60, STEP_PAGES = 5, BURST_PAGES = 2700 };

WRITER(touch)

KEEP_NAME void trickle(void)
{
	for (int i = 0; i < STEPS; i++) {
		touch(fresh_pages(STEP_PAGES), STEP_PAGES, PAGE);
		usleep(5000);
	}
}

KEEP_NAME void burst(void)
{
	kill(getppid(), SIGSTOP);
	touch(fresh_pages(BURST_PAGES), BURST_PAGES, PAGE);
	kill(getppid(), SIGCONT);
}

int main(void)
{
	trickle();
	burst();
	return 0;
}
