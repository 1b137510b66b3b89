/* Faults from the portable software events, through perf's rings. */
#pragma once

#include "capture/live.h"

MUST_CHECK struct error *fault_collector_add(struct live *live,
					     const struct capture_options *options);
