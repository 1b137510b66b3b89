/* SIGUSR2 asks for a dump or a new piece, which must hold every fault before it. */
#pragma once

#include "base/units.h"
#include "live/session/signals.h"

/* A fault that is still open holds back those after it, for a little less than this. */
#define SETTLE_NS (100 * NS_PER_MS)

/* Sets `*asked_ns`, unless it is set, to the time of a SIGUSR2 that has come. */
static inline void take_request(uint64_t *asked_ns)
{
	if (!*asked_ns && signals_take_usr2())
		*asked_ns = clock_ns(CLOCK_MONOTONIC);
}
