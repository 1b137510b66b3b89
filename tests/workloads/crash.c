/* crash [caught]: writes to 0x1234. With `caught`, a handler then sleeps until a byte arrives. */
#include "pages.h"

#include <signal.h>

WRITER(write_wild)

static char handler_stack[1 << 16];

static void wait_in_handler(int signal)
{
	char byte;

	_exit(read(STDIN_FILENO, &byte, (size_t)(signal != 0)) < 0);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "caught") == 0) {
		stack_t stack = { .ss_sp = handler_stack, .ss_size = sizeof(handler_stack) };
		struct sigaction action = { .sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK };

		/* The handler must cause no fault of its own, so all that it uses is touched first.
		 */
		memset(handler_stack, 1, sizeof(handler_stack));
		MUST(sigaltstack(&stack, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
		await_tracer();
	}
	write_wild((char *)0x1234, 1, PAGE);
	return 0;
}
