/* The cgroup hierarchy that perf events know: version 1's perf_event controller, else version 2. */
#pragma once

#include "base/error.h"
#include "base/id_list.h"

/* Opens a cgroup's folder, given as a path in the file system or within the hierarchy. */
MUST_CHECK struct error *cgroup_open(const char *name, int *fd);
/* The processes in it and in those below it. */
void cgroup_list_processes(int fd, id_list *pids);
/* Visits each cgroup of the hierarchy at `mount`, if one is there, until `visit` gives true. */
void cgroup_visit_all(const char *mount, bool (*visit)(int fd, void *context), void *context);
/* The path of the cgroup with this id, which `tid` was in; or NULL. The caller frees it. */
char *cgroup_path_of(uint64_t id, int32_t pid, int32_t tid);
/* Where a process is now, or NULL. The caller frees it. */
char *cgroup_of_process(int32_t pid);
