/* A line of JSON or CSV for each fault, as `trace` and `export` write them. */
#pragma once

#include "base/stream.h"
#include "trace/trace.h"

enum row_options {
	ROWS_CSV = 1 << 0, /* Otherwise JSON lines, which alone can hold notices and totals. */
	ROWS_FAULTS = 1 << 1,
	ROWS_NOTICES = 1 << 2, /* Syscalls and losses. */
	ROWS_TOTALS = 1 << 3,
	ROWS_ORIGIN =
		1 << 4, /* The host, the recording and the time of day, to pool many hosts' rows. */
};

struct sink *row_sink_create(struct trace *trace, struct stream *stream, unsigned options);
