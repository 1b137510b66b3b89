#pragma once

#include "live/every_page/remote_call.h"

/*
 * Does what mremap would, with these arguments, for a range that has been split into pages. The
 * kernel refuses that, and pages that have been written to can't be joined again.
 */
long piecewise_remap(struct remote *remote, const uint64_t *arguments);
