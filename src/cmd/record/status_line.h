/* A line on the terminal that counts faults as they come, and is gone at the end. */
#pragma once

#include "trace/trace.h"

/* Shows nothing unless standard error is a terminal. `bytes` is how much has been saved. */
struct sink *status_line_create(struct trace *trace, const uint64_t *bytes);
