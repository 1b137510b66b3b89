/* How much of the stack goes with each fault's sample, which has that size whatever it needs. */
#pragma once

#include "live/session/tracee.h"

uint32_t copy_size_for(const struct tracee *tracee, size_t ring_bytes);
