/* Whether code is named in a list such as perf's --symbols or --dsos. Names are whole and exact. */
#pragma once

#include "trace/trace.h"

/*
 * By the name that is shown, or by any other symbol for the same code. Where the input doesn't keep
 * versions, "name@" in the list stands for one that was given with a version.
 */
bool function_is_listed(const struct strings *list, struct trace *trace, site_id site);
/* By its short name or its path, in pgflt's spelling or in perf's. */
bool object_is_listed(const struct strings *list, struct trace *trace, site_id site);
