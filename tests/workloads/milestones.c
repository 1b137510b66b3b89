/* milestones COUNT: logs "before N" to LTTng, faults on page N, and logs "after N". -llttng-ust */
#include "pages.h"

#include <lttng/tracef.h>

WRITER(touch_between)

int main(int argc, char **argv)
{
	size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 10;
	char *pages = fresh_pages(count);

	for (size_t i = 0; i < count; i++) {
		tracef("before %zu", i);
		usleep(100);
		touch_between(pages + i * PAGE, 1, PAGE);
		usleep(100);
		tracef("after %zu", i);
	}
	return 0;
}
