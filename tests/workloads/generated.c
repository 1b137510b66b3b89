/*
 * Prints the address and size of code that it copied to anonymous memory, as a JIT's map has them.
 * Once released, that code takes 64 faults, and again for each argument after another release.
 * It ends when it is released once more.
 */
#include "pages.h"

enum { CODE_SIZE = 256 };

WRITER(original)

int main(int argc, char **argv)
{
	char *code = map_pages(1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	memcpy(code, (void *)original, CODE_SIZE);
	__builtin___clear_cache(code, code + CODE_SIZE);
	MUST(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	printf("%lx %x\n", (unsigned long)code, CODE_SIZE);
	fflush(stdout);
	for (char **word = argv; word < argv + argc; word++) {
		await_tracer();
		((__typeof__(original) *)code)(fresh_pages(64), 64, PAGE);
	}
	await_tracer();
	return 0;
}
