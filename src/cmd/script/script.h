/* Faults in the layout of perf script. */
#pragma once

#include "base/stream.h"
#include "cmd/script/fields.h"

/* `style` must outlive the sink. Fails if it asks for a field that the input lacks. */
MUST_CHECK struct error *script_sink_create(struct trace *trace, struct stream *output,
					    const struct script_style *style, struct sink **sink);
