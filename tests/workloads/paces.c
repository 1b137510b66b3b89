/* One function faults for two callers: `trickle` takes 5% of its faults slowly, `burst` the rest.
 */
#include "pages.h"

enum { STEPS = 100, STEP_PAGES = 10, BURST_PAGES = 19000 };

WRITER(touch)

KEEP_NAME void trickle(void)
{
	for (int i = 0; i < STEPS; i++) {
		touch(fresh_pages(STEP_PAGES), STEP_PAGES, PAGE);
		usleep(2000);
	}
}

KEEP_NAME void burst(void)
{
	touch(fresh_pages(BURST_PAGES), BURST_PAGES, PAGE);
	usleep(1);
}

int main(void)
{
	trickle();
	burst();
	return 0;
}
