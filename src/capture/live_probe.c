#include "capture/live_probe.h"

#include "capture/cgroups.h"
#include "capture/procfs.h"

static struct error *describe_thread(struct event event, struct assembler *assembler)
{
	struct proc_stat stat;

	if (!proc_stat(event.pid, event.tid, &stat) || stat.state == 'Z')
		return NULL;
	event.type = EVENT_COMM;
	event.comm = stat.comm;
	return assembler_push(assembler, &event);
}

static struct error *describe_mappings(struct event event, const struct buffer *maps,
				       struct assembler *assembler)
{
	AUTO_BUFFER path = { 0 };

	event.type = EVENT_MAP;
	for (struct reader lines = reader_over(maps->bytes, maps->size); lines.left;)
		if (proc_parse_mapping(&lines, &path, &event.map))
			TRY(assembler_push(assembler, &event));
	return NULL;
}

static struct error *describe(struct system_probe *probe, int32_t pid, struct assembler *assembler)
{
	struct event event = { .pid = pid, .cpu = NO_CPU };
	AUTO_BUFFER maps = { 0 };
	struct error *error = NULL;
	id_list tids = { 0 };

	proc_list_threads(pid, &tids);
	for (size_t i = 0; i < tids.count && !error; i++) {
		event.tid = tids.items[i];
		error = describe_thread(event, assembler);
		/* A thread that has ended shows no mappings, and the first thread may be one. */
		if (!error && !maps.size && proc_read(pid, event.tid, "maps", &maps))
			error = describe_mappings(event, &maps, assembler);
	}
	VECTOR_FREE(&tids);
	return error;
}

static string_id cgroup_path(struct system_probe *probe, uint64_t cgroup_id, int32_t pid,
			     int32_t tid)
{
	struct live_probe *live = CONTAINER_OF(probe, struct live_probe, probe);

	if (!map_get(&live->cgroups, cgroup_id)) {
		AUTO_FREE char *path = cgroup_path_of(cgroup_id, pid, tid);

		map_set(&live->cgroups, cgroup_id,
			catalog_add_string(&live->trace->catalog, path) + UINT64_C(1));
	}
	return (string_id)(map_get(&live->cgroups, cgroup_id) - 1);
}

void live_probe_init(struct live_probe *probe, struct trace *trace)
{
	*probe = (struct live_probe){ .probe = { describe, cgroup_path }, .trace = trace };
}

void live_probe_free(struct live_probe *probe)
{
	map_free(&probe->cgroups);
}
