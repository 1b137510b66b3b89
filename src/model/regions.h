/* Reads the kernel's words for a mapping. */
#pragma once

#include "event/event.h"

struct mapping region_from_event(struct catalog *catalog, int32_t pid,
				 const struct map_event *event);
