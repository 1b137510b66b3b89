/* The files of a CoreSight snapshot, a part each. */
#include "fuzz.h"

bool fuzz_input(struct reader input)
{
	static const char *const names[] = { "snapshot.ini", "trace.ini", "cpu.ini", "etm.ini",
					     "other.ini",    "trace.bin", "dump.bin" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		fuzz_write(names[i], fuzz_part(&input, NEXT_PART));
	return fuzz_run("path -i .");
}
