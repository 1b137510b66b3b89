#include "trace/origin.h"

#include "base/text.h"

const struct source_type trace_formats[] = {
	[TRACE_LIVE] = { "live", SOURCE_IS_LIVE },
	[TRACE_RECORDING] = { "pgflt", SOURCE_HOLDS_LAYOUTS },
	[TRACE_PERF_DATA] = { "perf.data" },
	[TRACE_CTF] = { "ctf" },
	[TRACE_CORESIGHT] = { "coresight" },
};

const struct source_type engines[ENGINES] = {
	[ENGINE_PERF] = { "perf", SOURCE_KNOWS_MACHINE },
	[ENGINE_BPF] = { "bpf", SOURCE_KNOWS_MACHINE },
	[ENGINE_PROC] = { "proc", SOURCE_ONLY_COUNTS },
	[ENGINE_FUNCTION_GRAPH] = { "function_graph", SOURCE_KNOWS_MACHINE },
	[ENGINE_TRACEPOINTS] = { "tracepoints", SOURCE_KNOWS_MACHINE | SOURCE_PATHS_ARE_PARTIAL },
	[ENGINE_LTTNG] = { "lttng", SOURCE_HAS_OWN_BUFFERS },
	[ENGINE_CORESIGHT] = { "coresight", SOURCE_HAS_OWN_BUFFERS | SOURCE_PATHS_ARE_BRANCHES },
};

enum engine engine_named(const char *name)
{
	for (enum engine engine = ENGINE_NONE + 1; name && engine < ENGINES; engine++)
		if (text_equal(engines[engine].name, name))
			return engine;
	return ENGINE_NONE;
}
