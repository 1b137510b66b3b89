/*
 * Keeps the library and the channel within reach of the traced programs, as /proc/PID/fd/N. They
 * are in memory alone, so no folder has to be writable or allow code, and nothing is left behind.
 * It is a process of its own: it has the command's user and no capabilities, which is what lets
 * that user open them, and it outlasts pgflt for as long as a loader may be about to.
 */
#pragma once

#include "base/error.h"
#include "linux/users.h"
#include "live/allocations/channel.h"

struct file_holder {
	int32_t pid; /* Or 0. */
	int link;
	int library; /* Sealed. */
	struct channel *channel;
};

/* Call this before any thread is started. Stop the holder whatever it returns. */
MUST_CHECK struct error *file_holder_start(struct file_holder *holder, const struct user *user);
void file_holder_stop(struct file_holder *holder);
