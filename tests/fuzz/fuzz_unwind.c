/*
 * A byte that chooses the machine, the registers, the stack, and an ELF file with its unwind
 * tables, which is mapped at 0. The stack is walked.
 */
#include "fuzz.h"
#include "symbol/unwind/walk.h"

enum { MAX_FRAMES = 64, CODE_SIZE = 1 << 16 };

static bool find_code(void *context, uint64_t address, struct code_place *place)
{
	*place = (struct code_place){ *(const object_id *)context, address };
	return address < CODE_SIZE;
}

bool fuzz_input(struct reader input)
{
	static const char *const arches[] = { "x86_64", "i686", "aarch64", "armv7l" };
	const struct unwind_machine *machine =
		unwind_machine_for(arches[reader_u8(&input) % COUNT_OF(arches)], false);
	struct stack_sample sample = { .register_mask = unwind_register_mask(machine, false) };

	sample.registers = fuzz_part(&input, NEXT_PART);
	sample.bytes = fuzz_part(&input, NEXT_PART);
	fuzz_write("program", input);

	struct trace *trace = fuzz_trace();
	struct object file = { .type = OBJECT_FILE,
			       .path = catalog_add_string(&trace->catalog, "/program") };
	object_id object = catalog_add_object(&trace->catalog, &file);
	struct unwind_cache cache;
	struct unwind_request request = { .find_code = find_code, .context = &object };
	uint64_t ips[MAX_FRAMES];
	bool interrupted[MAX_FRAMES];

	unwind_cache_init(&cache, trace->names, &trace->catalog);

	size_t frames = unwind_state_init(&request.state, machine, &sample)
				? unwind_walk(&cache, &request, ips, interrupted, MAX_FRAMES)
				: 0;

	unwind_cache_use(&cache, machine,
			 (struct code_place){ object, frames ? ips[0] % CODE_SIZE : 0 });
	unwind_cache_free(&cache);
	fuzz_trace_destroy(trace);
	return frames > 2;
}
