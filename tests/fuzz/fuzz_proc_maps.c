/* A process's /proc/PID/maps. Its lines go on to the model, with a fault at each end of each. */
#include "assemble/assembler.h"
#include "fuzz.h"
#include "linux/procfs.h"

static void push_fault(struct assembler *assembler, uint64_t address)
{
	struct event event = { .type = EVENT_FAULT,
			       .pid = 7,
			       .tid = 7,
			       .fault = { .ip = address, .address = address, .weight = 1 } };

	FUZZ_ASSERT(fuzz_succeeded(assembler_push(assembler, &event)));
}

bool fuzz_input(struct reader input)
{
	struct trace *trace = fuzz_trace();
	struct sink sink = { 0 };
	struct assembler *assembler =
		assembler_create(trace, &sink, &(struct assembler_options){ 0 });
	AUTO_BUFFER path = { 0 };
	bool parsed = true;

	while (input.left) {
		struct event event = { .type = EVENT_MAP, .pid = 7, .tid = 7 };

		if (!proc_parse_mapping(&input, &path, &event.map)) {
			parsed = false;
			continue;
		}
		FUZZ_ASSERT(fuzz_succeeded(assembler_push(assembler, &event)));
		push_fault(assembler, event.map.start);
		push_fault(assembler, event.map.end);
	}
	FUZZ_ASSERT(fuzz_succeeded(assembler_finish(assembler)));
	assembler_destroy(assembler);
	fuzz_trace_destroy(trace);
	return parsed;
}
