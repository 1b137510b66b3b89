/*
 * witness [ARGUMENT...]: writes its arguments to the file "arguments", each with its NUL, and its
 * environment's variables likewise to "variables". Then it makes malloc churn, unless QUICK is set.
 * With FILL set, it first fills 64 MiB that could have had huge pages.
 */
#include "pages.h"

static void save(const char *path, char **words)
{
	FILE *file = fopen(path, "w");

	MUST(file);
	for (; *words; words++)
		MUST(fwrite(*words, strlen(*words) + 1, 1, file) == 1);
	MUST(fclose(file) == 0);
}

static char *filled(size_t size)
{
	volatile char *start = malloc(size);

	MUST(start);
	for (size_t at = 0; at < size; at += PAGE)
		start[at] = 1;
	return (char *)start;
}

int main(int argc, char **argv, char **environment)
{
	enum { ROUNDS = 8, CHUNKS = 64 };
	static char *kept, *chunks[CHUNKS];

	save("arguments", argv + 1);
	save("variables", environment);
	if (getenv("QUICK"))
		return 0;
	if (getenv("FILL"))
		kept = filled(64 << 20);
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < CHUNKS; i++)
			chunks[i] = filled(64 << 10);
		for (int i = CHUNKS; i--;)
			free(chunks[i]);
	}
	free(kept);
}
