/* What an input lacks, for files that are read far from the terminal that showed the warnings. */
#pragma once

#include "trace/trace.h"

/* Appends sentences, a line each. The last has the gaps' ids, if there are any. */
void caveats_add(struct buffer *out, const struct trace *trace);
/* Appends a line on the faults that stall time leaves out, if it covers only some. */
void caveats_add_untimed(struct buffer *out, const struct trace *trace);
/* For a format that has no place for them. `input` is what to call the trace. */
void caveats_remark(struct trace *trace, const char *format, const char *input);
/* How many minor or major faults there were; UNMEASURED for a zero that proves nothing. */
uint64_t caveats_type_count(const struct trace *trace, enum fault_type type);
