/* idle_calls: prints the CPU nanoseconds of one getppid, as the median of many bursts. */
#include "pages.h"

#include <sys/syscall.h>

enum { BURSTS = 101, CALLS = 2000 };

static int ascending(const void *a, const void *b)
{
	return (*(const long long *)a > *(const long long *)b) -
	       (*(const long long *)a < *(const long long *)b);
}

int main(void)
{
	long long bursts[BURSTS];

	for (int burst = 0; burst < BURSTS; burst++) {
		long long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int call = 0; call < CALLS; call++)
			syscall(SYS_getppid);
		bursts[burst] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	qsort(bursts, BURSTS, sizeof(*bursts), ascending);
	printf("%lld\n", bursts[BURSTS / 2] / CALLS);
	return 0;
}
