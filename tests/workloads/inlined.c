/* 64 faults in a store that is inlined twice. Tests find the lines by their comments. */
#include "pages.h"

static inline __attribute__((always_inline)) void poke(volatile char *byte)
{
	*byte = 1; /* store */
}

static inline __attribute__((always_inline)) void poke_page(char *start, size_t offset)
{
	poke(start + offset); /* inner call */
}

KEEP_NAME void write_pages(char *start, size_t page)
{
	for (size_t i = 0; i < 64; i++)
		poke_page(start, i * page); /* outer call */
}

int main(void)
{
	write_pages(fresh_pages(64), PAGE); /* main's call */
	return 0;
}
