/* A JIT's map. The first address of each of its lines is looked up. */
#include "fuzz.h"
#include "symbol/jit/map.h"

#include <sys/stat.h>

bool fuzz_input(struct reader input)
{
	struct trace *trace = fuzz_trace();
	struct finder finder = { &trace->catalog, &trace->remarks, &trace->gaps, { .symfs = "." } };
	bool named = false;

	FUZZ_ASSERT(mkdir("tmp", 0700) == 0 && roots_init(&finder.pool.roots, "."));
	fuzz_write("tmp/perf-7.map", input);

	struct jit_map *map = jit_map_create(&finder, 7, 0);

	while (input.left) {
		struct reader line = reader_until(&input, '\n');
		uint64_t address = reader_digits(&line, 16);
		struct symbol symbol = jit_map_find(map, address, true);

		FUZZ_ASSERT(!symbol.name || address - symbol.start < symbol.size);
		named |= symbol.name != 0;
	}
	jit_map_destroy(map);
	file_pool_free(&finder.pool);
	fuzz_trace_destroy(trace);
	return named;
}
