/* How much of the stack goes with each fault's sample, which has that size whatever it needs. */
#pragma once

#include "live/session/event_set.h"

uint32_t copy_size_for(const struct event_set *events, enum ring_kind ring);
