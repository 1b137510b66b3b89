/* The ptrace loop behind --every-page. It must be alone in its process. */
#pragma once

#include "live/every_page/fault_around.h"

/* False, with errno, if the kernel refuses; EIO if it is too old. */
bool follower_attach(int32_t pid);
/*
 * Returns when no process is left, when one needs ptrace for itself, or on SIGTERM. That and
 * SIGCHLD must be blocked, so that it ends only where no thread is left with another's registers.
 */
void follower_run(int32_t pid, struct every_page_outcome *outcome);
