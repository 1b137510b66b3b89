/*
 * brief NAME PAGES: for each number that it reads, forks that many children, one after another, and
 * then prints "done". Each takes exactly PAGES faults under NAME, and the rest as "brief".
 */
#include "pages.h"

#include <sys/prctl.h>

WRITER(brief_pages)

static KEEP_NAME void touch_as(const char *name, char *start, size_t pages, size_t page)
{
	prctl(PR_SET_NAME, name);
	brief_pages(start, pages, page);
	prctl(PR_SET_NAME, "brief");
}

static void live_briefly(const char *name, size_t pages)
{
	char *start = fresh_pages(pages);

	/* A child maps its code afresh, and that must not happen under the name. */
	touch_as("brief", start, 0, PAGE);
	touch_as(name, start, pages, PAGE);
	_exit(0);
}

int main(int argc, char **argv)
{
	char line[32];

	MUST(argc == 3 && puts("ready") >= 0 && fflush(stdout) == 0);
	while (fgets(line, sizeof(line), stdin)) {
		for (size_t left = strtoul(line, NULL, 10); left; left--) {
			if (fork() == 0)
				live_briefly(argv[1], strtoul(argv[2], NULL, 10));
			MUST(wait(NULL) > 0);
		}
		MUST(puts("done") >= 0 && fflush(stdout) == 0);
	}
	return 0;
}
