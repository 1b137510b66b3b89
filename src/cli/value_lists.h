/* Flags that choose faults by a list of values, as perf's do. Each becomes part of the filter. */
#pragma once

#include "cli/options.h"

/* Adds those in a list such as "412,530". */
MUST_CHECK struct error *ids_parse(const char *list, id_list *ids);
/* Keeps the faults whose `field` is one of `ids`. An empty list keeps them all. */
MUST_CHECK struct error *options_choose_ids(struct options *options, enum field_id field,
					    const id_list *ids);
/* The same for comm, function or object. In `list`, file://PATH stands for that file's lines. */
MUST_CHECK struct error *options_choose_names(struct options *options, enum field_id field,
					      const char *list);
