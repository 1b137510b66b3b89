/*
 * barrier PAGES ROUNDS: writes to guarded pages, as under a collector's write barrier. Each write
 * ends in a signal, whose handler sleeps and lifts the guard, and then faults again and completes.
 */
#include "pages.h"

#include <signal.h>

WRITER(write_guarded)

static void lift_guard(int signal, siginfo_t *info, void *context)
{
	nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
	mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = lift_guard, .sa_flags = SA_SIGINFO };

	MUST(argc == 3 && sigaction(SIGSEGV, &action, NULL) == 0);

	size_t pages = strtoul(argv[1], NULL, 10);
	char *start = fresh_pages(pages);

	for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
		MUST(madvise(start, pages * PAGE, MADV_DONTNEED) == 0 &&
		     mprotect(start, pages * PAGE, PROT_NONE) == 0);
		write_guarded(start, pages, PAGE);
	}
	return 0;
}
