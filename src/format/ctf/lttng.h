/* Turns an LTTng kernel trace into events for an assembler. */
#pragma once

#include "assemble/assembler.h"
#include "format/ctf/faults.h"

/* Describes the trace by what its metadata declares. */
void ctf_lttng_describe(struct trace *trace, const struct ctf_description *description);
MUST_CHECK struct error *ctf_lttng_run(struct trace *trace, struct ctf_reader *reader,
				       struct sink *sink);
