/* A jitdump. The ends of its first few pieces of code are looked up. */
#include "fuzz.h"
#include "symbol/jit/dump.h"

#include <fcntl.h>

enum { MOST_LOOKED_UP = 64 };

static bool look_up(const struct jit_dump *dump, uint64_t address, uint64_t time_ns)
{
	struct jit_code code = jit_dump_find(dump, address, time_ns);

	FUZZ_ASSERT(!code.name ||
		    (address - code.start < code.size && strlen(code.name) <= MAX_JIT_NAME));
	FUZZ_ASSERT(!code.file || (code.line && strlen(code.file) <= MAX_JIT_NAME));
	return code.name != NULL;
}

bool fuzz_input(struct reader input)
{
	struct jit_dump dump = { 0 };
	bool named = false;

	fuzz_write("jit-7.dump", input);

	AUTO_CLOSE int fd = open("jit-7.dump", O_RDONLY | O_CLOEXEC);

	jit_dump_read(&dump, fd);
	for (size_t i = 0; i < MIN(dump.codes.count, MOST_LOOKED_UP); i++) {
		const struct dumped_code *code = &dump.codes.items[i];

		named |= look_up(&dump, code->start, code->time_ns);
		named |= look_up(&dump, code->start + code->size - 1, AT_ANY_TIME);
	}
	jit_dump_free(&dump);
	return named;
}
