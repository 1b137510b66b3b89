/* A byte that chooses the command, then a perf.data. */
#include "fuzz.h"

bool fuzz_input(struct reader input)
{
	uint8_t choice = reader_u8(&input);

	fuzz_write("input", input);
	return fuzz_run_reader(choice, "input");
}
