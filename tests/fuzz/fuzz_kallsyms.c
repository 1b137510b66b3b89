/* A copy of /proc/kallsyms. The address on each of its lines is looked up. */
#include "fuzz.h"
#include "symbol/kernel/kallsyms.h"

bool fuzz_input(struct reader input)
{
	struct kallsyms kallsyms = { 0 };
	struct strings strings = { 0 };
	bool named = false;

	fuzz_write("kallsyms", input);
	if (fuzz_succeeded(kallsyms_read(&kallsyms, "kallsyms", "_text", false))) {
		while (input.left) {
			struct reader line = reader_until(&input, '\n');
			uint64_t address = reader_digits(&line, 16);
			struct symbol symbol = kallsyms_find(&kallsyms, address, &strings).symbol;

			FUZZ_ASSERT(!symbol.name || address - symbol.start < symbol.size);
			named |= symbol.name != 0;
		}
	}
	kallsyms_free(&kallsyms);
	strings_free(&strings);
	return named;
}
