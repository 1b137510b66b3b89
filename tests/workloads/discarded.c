/* With --gc-sections, the lines of `unused` stay behind, at addresses that overlap those of `fill`.
 */
#include "pages.h"

#define TEN(code) code code code code code code code code code code

static volatile int sink;

static inline __attribute__((always_inline)) void unused_step(int value)
{
	sink = value * sink + 3;
}

void unused(int value) // NOLINT(readability-function-size): it must reach as far as the real code.
{
	TEN(TEN(TEN(unused_step(value);)))
}

__attribute__((noinline)) void fill(volatile char *page, size_t step)
{
	TEN(TEN(*page = 1; page += step;)) /* store */
}

int main(void)
{
	fill(fresh_pages(100), PAGE);
	return 0;
}
