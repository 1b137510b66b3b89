/* The limits that cgroups, of either version, put on a process's memory. */
#pragma once

#include "base/map.h"

/* How often each limit had been reached at some moment. The kernel counts from a cgroup's birth. */
struct limit_counts {
	struct map by_cgroup;
	size_t visited;
};

/* Reads every cgroup's counts, since a process may move to any, in place of those that it held. */
void limit_counts_take(struct limit_counts *counts);
void limit_counts_free(struct limit_counts *counts);

/* What /proc says of a process's cgroups, or NULL if it has ended. The caller frees it. */
char *memory_cgroups_of(int32_t pid);
/*
 * The file and value of the innermost limit over those cgroups that was reached since `before`, or
 * NULL. `path` stands in if `cgroups` is NULL, and may be NULL too. The caller frees the result.
 */
char *memory_limit_reached(const struct limit_counts *before, const char *cgroups, const char *path,
			   uint64_t *bytes);
