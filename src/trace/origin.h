/* Where a trace came from, and what follows from that. */
#pragma once

#include <stdint.h>

enum trace_format { TRACE_LIVE, TRACE_RECORDING, TRACE_PERF_DATA, TRACE_CTF, TRACE_CORESIGHT };

/* What observed the faults. A recording keeps the engine of its own input. */
enum engine {
	ENGINE_NONE, /* Not known, or not chosen. */
	ENGINE_PERF,
	ENGINE_BPF,
	ENGINE_PROC,
	ENGINE_FUNCTION_GRAPH,
	ENGINE_TRACEPOINTS,
	ENGINE_LTTNG,
	ENGINE_CORESIGHT,
	ENGINES,
};

/* What other code may ask about a source, in place of which one it is. */
enum capability {
	SOURCE_IS_LIVE = 1 << 0,
	SOURCE_HOLDS_LAYOUTS = 1 << 1, /* It has the ELF layout of every file that it could read. */
	SOURCE_KNOWS_MACHINE =
		1 << 2, /* pgflt captured it, so it has the settings and the time of day. */
	SOURCE_HAS_OWN_BUFFERS =
		1 << 3, /* They aren't perf's rings, so -m is no remedy for a loss. */
	SOURCE_ONLY_COUNTS = 1 << 4, /* It polls counters: no durations, and no brief processes. */
	SOURCE_PATHS_ARE_PARTIAL = 1 << 5, /* They hold only the calls that led to a tracepoint. */
	SOURCE_PATHS_ARE_BRANCHES = 1 << 6, /* They were decoded from a hardware trace. */
};

struct source_type {
	const char *name; /* As outputs and recordings spell it. */
	uint32_t capabilities;
};

extern const struct source_type trace_formats[];
extern const struct source_type engines[ENGINES];

/* ENGINE_NONE for NULL, and for the name of a later release's engine. */
enum engine engine_named(const char *name);
