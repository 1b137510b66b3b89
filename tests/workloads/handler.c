/* Writes 100 new pages in a signal's handler, on an alternate stack if it is given an argument. */
#include "pages.h"

#include <signal.h>

enum { PAGES = 100, STACK_SIZE = 1 << 16 };

WRITER(touch)

static char *pages;
static volatile size_t room = 16;

KEEP_NAME void handle(int number)
{
	touch(pages, PAGES, PAGE);
	_exit(0);
}

/* A frame whose size isn't known needs a frame pointer, with any compiler. */
KEEP_NAME void interrupted(char *forbidden)
{
	char *scratch = __builtin_alloca(room);

	*(volatile char *)scratch = 1;
	*(volatile char *)forbidden = 1;
}

KEEP_NAME void outer(void)
{
	void (*volatile callee)(char *) = interrupted;

	callee(map_pages(1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1));
	room++;
}

int main(int argc, char **argv)
{
	/* Above the frames that are interrupted, so that the chain of frames turns back. */
	char stack[STACK_SIZE];
	struct sigaction action = { .sa_handler = handle, .sa_flags = argc > 1 ? SA_ONSTACK : 0 };

	pages = fresh_pages(PAGES);
	MUST(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL) == 0);
	MUST(sigaction(SIGSEGV, &action, NULL) == 0);
	outer();
	return 1;
}
