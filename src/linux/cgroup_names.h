/* Cgroups' paths by id, in bounded memory. */
#pragma once

#include "base/map.h"

struct cgroup_names {
	struct map paths;
};

/* "" if unknown. `pid` was in the cgroup, which saves a search. It lasts until the next call. */
const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, int32_t pid);
void cgroup_names_free(struct cgroup_names *names);
