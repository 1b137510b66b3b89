#pragma once

#include "live/every_page/remote_call.h"

/* Does what mremap would for a range that was split into pages, which the kernel refuses. */
long piecewise_remap(struct remote *remote, const uint64_t *arguments);
