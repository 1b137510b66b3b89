#pragma once

#include "model/trace.h"

/* Fills in what the trace's description takes from this machine. */
void machine_describe(struct trace *trace);
/* Raises the soft limits on open files and locked memory to the hard ones. */
void machine_raise_limits(void);
