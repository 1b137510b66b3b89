#include "linux/cgroup_names.h"

#include "linux/cgroups.h"
#include "trace/catalog.h"

enum { MAX_REMEMBERED = 4096 };

const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, int32_t pid)
{
	char *path = map_get_pointer(&names->paths, id);

	if (path || !id)
		return path ?: "";
	if (names->paths.count >= MAX_REMEMBERED)
		cgroup_names_free(names);
	path = cgroup_path_of(id, pid, NO_PID) ?: string_copy("");
	map_set_pointer(&names->paths, id, path);
	return path;
}

void cgroup_names_free(struct cgroup_names *names)
{
	map_free_pointers(&names->paths, free);
}
