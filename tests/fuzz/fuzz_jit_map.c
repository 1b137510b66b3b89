/* A JIT's map. The first address of each of its lines is looked up. */
#include "fuzz.h"
#include "symbol/jit/map.h"

#include <sys/stat.h>

bool fuzz_input(struct reader input)
{
	struct trace *trace = fuzz_trace();
	struct finder finder = { &trace->catalog, &trace->remarks, &trace->gaps, { .symfs = "." } };
	struct jit_home home;
	struct jit_map map;
	bool named = false;

	FUZZ_ASSERT(mkdir("tmp", 0700) == 0 && roots_init(&finder.pool.roots, "."));
	fuzz_write("tmp/perf-7.map", input);
	jit_home_init(&home, &finder, 7, 0, NULL);
	jit_map_init(&map, &home);
	jit_map_read(&map);
	while (input.left) {
		struct reader line = reader_until(&input, '\n');
		uint64_t address = reader_digits(&line, 16);
		struct jit_code code = jit_map_find(&map, address, SIZE_MAX);

		FUZZ_ASSERT(!code.name || address - code.start < code.size);
		named |= code.name != NULL;
	}
	jit_map_free(&map);
	file_pool_free(&finder.pool);
	fuzz_trace_destroy(trace);
	return named;
}
