/* The limits that cgroups, of either version, put on a process's memory. */
#pragma once

#include <stdint.h>

/*
 * The file that holds the innermost limit which the process's cgroups have run into, and that
 * limit; or NULL. `cgroup` is used if the process has gone, and may be NULL. The caller frees it.
 */
char *memory_limit_reached(int32_t pid, const char *cgroup, uint64_t *bytes);
