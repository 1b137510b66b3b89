/* The statistics for each thread that `trace -s` and `-S` end with. */
#pragma once

#include "base/stream.h"
#include "trace/trace.h"

struct sink *thread_summary_create(struct trace *trace, struct stream *stream, bool as_jsonl);
