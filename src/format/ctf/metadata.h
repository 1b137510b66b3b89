/* The text that tells a CTF reader how pgflt's packets and events are laid out. */
#pragma once

#include "format/ctf/folder.h"
#include "trace/trace.h"

/* `environment` holds more of its entries, or is "". An event's id is its enum fault_mode. */
void ctf_metadata_write(struct buffer *out, const struct trace *trace,
			const struct ctf_folder *folder, bool lttng_names, const char *environment);
/* What to add to the faults' times for times since 1970. False where the input doesn't say. */
bool ctf_clock_offset(const struct trace *trace, int64_t *offset_ns);
