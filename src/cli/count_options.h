/* What top and metrics share: they watch the whole machine unless told otherwise, and run on
 * tallies. */
#pragma once

#include "cli/options.h"

/* Settles the input, and asks a live source to add faults up itself unless each must be judged. */
MUST_CHECK struct error *tally_input_settle(struct options *options, struct tally_sink *tallies);
/* Parses the time between two outputs. A bare number is in seconds. */
MUST_CHECK struct error *tally_input_interval(const char *text, uint64_t *interval_ns);
