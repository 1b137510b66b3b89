/*
 * Functions that an optimiser hides. Each argument names one, which then takes PAGES faults on
 * fresh memory; the others take none.
 */
#include "pages.h"

#include <sys/syscall.h>

enum { PAGES = 40 };

#define APART __attribute__((noinline))

char busy_table[PAGES << 16], idle_table[PAGES << 16];
static volatile int depth;

static inline __attribute__((always_inline)) void inlined(volatile char *pages)
{
	for (size_t i = 0; i < PAGES; i++)
		pages[i * PAGE] = 1; /* inlined store */
}

/* GCC makes a copy of it for its constant argument. It calls nothing. */
APART static void cloned(volatile char *pages, char value, size_t step)
{
	for (size_t i = 0; i < PAGES; i++)
		pages[i * step] = value;
}

APART void leaf(volatile char *pages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pages[i * PAGE] = 3;
}

APART void middle(char *pages)
{
	leaf(pages, PAGES);
	depth += 1;
}

APART void outer(char *pages)
{
	middle(pages);
	depth += 2;
}

/* These two end with a jump, and so leave no frame. */
APART void jumper(char *pages)
{
	depth += 3;
	leaf(pages, PAGES);
}

APART void first_jumper(char *pages)
{
	depth += 4;
	jumper(pages);
}

APART void twin(volatile char *pages)
{
	for (size_t i = 0; i < PAGES; i++)
		pages[i * PAGE] = 4;
}

APART void other_twin(volatile char *pages)
{
	for (size_t i = 0; i < PAGES; i++)
		pages[i * PAGE] = 4;
}

/* Clang's DWARF shows no call in either. */
static inline __attribute__((always_inline)) void inlined_caller(char *pages)
{
	middle(pages);
	depth += 5;
}

APART void clearer(char *pages)
{
	memset(pages, 1, PAGES * PAGE);
}

static char own_table[PAGES << 16];
static void (*volatile by_pointer)(char *pages) = clearer;
static void *volatile kept;

APART void allocator(void)
{
	for (size_t i = 0; i < 3000; i++)
		kept = malloc(4000);
}

APART void reader(char *pages)
{
	/* Newer C libraries answer getrandom without entering the kernel. */
	MUST(syscall(SYS_getrandom, pages, 200 * PAGE, 0) > 0);
}

int main(int argc, char **argv)
{
	for (char **word = argv + 1; *word; word++) {
		char *pages = fresh_pages(PAGES);

		if (strcmp(*word, "inlined") == 0)
			inlined(pages);
		if (strcmp(*word, "cloned") == 0)
			cloned(pages, 2, PAGE);
		if (strcmp(*word, "outer") == 0)
			outer(pages);
		if (strcmp(*word, "jumper") == 0)
			first_jumper(pages);
		if (strcmp(*word, "twin") == 0)
			twin(pages);
		if (strcmp(*word, "other_twin") == 0)
			other_twin(pages);
		if (strcmp(*word, "memset") == 0)
			memset(pages, 1, PAGES * PAGE);
		if (strcmp(*word, "table") == 0)
			leaf(busy_table + PAGE, PAGES);
		if (strcmp(*word, "own_table") == 0)
			leaf(own_table + PAGE, PAGES);
		if (strcmp(*word, "inlined_caller") == 0)
			inlined_caller(pages);
		if (strcmp(*word, "clearer") == 0)
			by_pointer(pages);
		if (strcmp(*word, "allocator") == 0)
			allocator();
		if (strcmp(*word, "reader") == 0)
			reader(fresh_pages(200));
		if (strcmp(*word, "burst") == 0)
			leaf(fresh_pages(3000), 3000);
		__asm__ volatile("" : : "r"(pages), "r"(idle_table) : "memory");
	}
	_exit(0);
}
