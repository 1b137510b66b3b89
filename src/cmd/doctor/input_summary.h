#pragma once

#include "base/stream.h"
#include "trace/trace.h"

/* Says, once the input has ended, where it came from, what it holds and what it lacks. */
struct sink *input_summary_create(struct trace *trace, struct stream *output, bool json);
