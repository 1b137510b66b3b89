/* Where too little is known of why a fault was slow for a filter to be sure of it. */
#pragma once

#include "query/filter.h"

/* Whether more evidence might change what this comparison says of the fault. */
bool cause_is_in_doubt(struct trace *trace, struct filter_node *node, const struct fault *fault);
