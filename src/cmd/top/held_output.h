/* Keeps what a launched command prints while the screen is up, to show it afterwards. */
#pragma once

#include "base/buffer.h"
#include "base/destination.h"
#include "base/error.h"

/* All zeros holds nothing. */
struct held_output {
	int pipe[2]; /* Not a file, which the command would empty by opening /dev/stdout. */
	int file;
	uint64_t stored;
	struct buffer unstored;
};

/* `owner` is whom the command runs as, or NULL. */
MUST_CHECK struct error *held_output_open(struct held_output *held, const struct owner *owner);
/* Often enough that the command doesn't wait on the pipe. */
void held_output_take(struct held_output *held);
/* Prints it all, and closes it. */
void held_output_release(struct held_output *held);
