/* Empties the channel into a bounded queue, and turns that into events in time order. */
#pragma once

#include "live/allocations/channel.h"
#include "live/session/session.h"

/* The channel must outlast the session. */
MUST_CHECK struct error *allocation_receiver_add(struct session *session, struct channel *channel);
