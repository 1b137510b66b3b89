/* The ptrace loop behind --every-page. It must be alone in its process. */
#pragma once

#include "capture/fault_around.h"

/* False, with errno, if the kernel refuses; EIO if it is too old. */
bool follower_attach(int32_t pid);
/* Returns when no process is left, or when one needs ptrace for itself. */
void follower_run(int32_t pid, struct every_page_outcome *outcome);
