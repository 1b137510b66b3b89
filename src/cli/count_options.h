/* What top and metrics share: they watch the whole machine unless told otherwise, and run on
 * tallies. */
#pragma once

#include "cli/options.h"

/* Settles the input, and asks a live source to add faults up itself unless each must be judged. */
MUST_CHECK struct error *count_options_settle(struct options *options,
					      struct counts_sink *counts_sink);
/* Parses the time between two outputs. A bare number is in seconds. */
MUST_CHECK struct error *count_options_interval(const char *text, uint64_t *interval_ns);
