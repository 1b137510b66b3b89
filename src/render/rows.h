/* What `trace` prints for programs to read. */
#pragma once

#include "base/stream.h"
#include "trace/trace.h"

/* An object a line for faults, syscalls and losses, and last the totals; or the totals alone. */
struct sink *jsonl_sink_create(struct trace *trace, struct stream *stream, bool totals_only);
/* A header, then a row for each fault. */
struct sink *csv_sink_create(struct trace *trace, struct stream *stream);
