/* The limits that cgroups, of either version, put on a process's memory. */
#pragma once

#include <stdint.h>

/*
 * The file and value of the innermost memory limit that the process's cgroups have hit, or NULL.
 * `cgroup`, which may be NULL, is used if the process has gone. The caller frees the result.
 */
char *memory_limit_reached(int32_t pid, const char *cgroup, uint64_t *bytes);
