/* The ptrace loop behind --every-page. It must be alone in its process. */
#pragma once

#include "live/every_page/fault_around.h"

/* False, with errno, if the kernel refuses; EIO if it is too old. */
bool follower_attach(int32_t pid);
/*
 * Returns when no process is left, one needs ptrace itself, or on SIGTERM. Block that and SIGCHLD,
 * so that it never ends with a thread's registers borrowed.
 */
void follower_run(int32_t pid, struct every_page_outcome *outcome);
