/* CTF traces: LTTng's, and those that pgflt exports. */
#pragma once

#include "base/destination.h"
#include "format/input.h"
#include "trace/trace.h"

/* The bits of a fault event's error_code, as x86 sets them. */
enum { CTF_PRESENT = 0x1, CTF_WRITE = 0x2, CTF_USER = 0x4, CTF_FETCH = 0x10 };

/* Writes the folder at `path`, which may not be within `input`, a saved trace or NULL. */
MUST_CHECK struct error *ctf_sink_create(struct trace *trace, const char *path, const char *input,
					 const struct owner *owner, bool lttng_names,
					 struct sink **sink);
