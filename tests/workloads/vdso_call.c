/* Once released, has the vDSO store to 64 untouched pages, and then the kernel to one. */
#include "pages.h"

#include <sys/utsname.h>

int main(void)
{
	char *pages = fresh_pages(65);

	await_tracer();
	for (size_t i = 0; i < 64; i++)
		time((time_t *)(pages + i * PAGE));
	return uname((struct utsname *)(pages + 64 * PAGE));
}
