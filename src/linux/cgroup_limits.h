/* The limits that cgroups, of either version, put on a process's memory and its share of CPUs. */
#pragma once

#include "base/map.h"

enum limit_kind {
	LIMIT_HIGH = 1 << 0, /* memory.high */
	LIMIT_MAX = 1 << 1, /* memory.max, or version 1's memory.limit_in_bytes. */
	LIMIT_CPU = 1 << 2,
};

/* How often each limit had been reached at some moment. The kernel counts from a cgroup's birth. */
struct limit_counts {
	struct map of_memory;
	struct map
		of_cpus; /* Reading these is dear, so each is from when it was first asked for. */
	size_t visited;
};

/* Reads every cgroup's counts, since a process may move to any, in place of those that it held. */
void limit_counts_take(struct limit_counts *counts);
void limit_counts_free(struct limit_counts *counts);

/* What /proc says of a process's cgroups, or NULL if it has ended. The caller frees it. */
char *limit_cgroups_of(int32_t pid);
/*
 * The file of the innermost limit of those `kinds` over those cgroups that was reached since
 * `before`, or NULL. `path` stands in if `cgroups` is NULL, and may be NULL too. The value is in
 * bytes, or thousandths of a CPU. The caller frees the result.
 */
char *limit_reached(struct limit_counts *before, uint32_t kinds, const char *cgroups,
		    const char *path, uint64_t *value);
/* The same for the memory limit of version 1 that was reached, if no other on the machine was. */
char *limit_reached_alone(struct limit_counts *before, uint64_t *bytes);
