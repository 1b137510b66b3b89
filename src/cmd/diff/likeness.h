/* Says how two traces were made differently, since that changes their figures too. */
#pragma once

#include "trace/trace.h"

/* As remarks of the new side's. */
void likeness_remark(const struct trace *old, struct trace *new);
