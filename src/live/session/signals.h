/*
 * Turns SIGINT, SIGTERM, SIGHUP and SIGQUIT into a request to stop. A launched command decides for
 * itself: it gets the signal, and tracing goes on until it ends. Tracing stops anyway on a second
 * signal soon after, or when the command outlasts one that was sent to pgflt alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STATUS_SIGNALLED = 128 }; /* A shell adds the signal to this. */

/* `command` is its pid, or 0. `wake_fd` is an eventfd, written on these signals and on SIGCHLD. */
void signals_watch(int32_t command, int wake_fd);
/* Afterwards the signals are only counted, so that results can still be written. */
void signals_unwatch(void);
bool signals_want_stop(void);

/* The last signal that asked pgflt to stop, or 0. */
int signals_latest(void);

/* From now on SIGUSR2 is noted. The second says whether one came since it was last asked. */
void signals_hear_usr2(void);
bool signals_take_usr2(void);
