/* CTF traces: LTTng's, and those that pgflt exported. docs/lttng.md says what is taken from them.
 */
#pragma once

#include "format/formats.h"

/* The bits of a fault event's error_code, as x86 sets them. */
enum { CTF_PRESENT = 0x1, CTF_WRITE = 0x2, CTF_USER = 0x4, CTF_FETCH = 0x10 };

extern const struct input_format ctf_format;
