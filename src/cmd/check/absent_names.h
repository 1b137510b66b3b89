/* Finds the names in a filter that nothing in the traced programs has, as misspelt ones. */
#pragma once

#include "query/filter.h"

/* NULL if the comparison could match. Else a line, and perhaps lines of remedy, to be freed. */
char *absent_name(struct trace *trace, const struct filter_node *node);
