#include "live/proc_probe.h"

#include "linux/cgroups.h"
#include "linux/procfs.h"

#include <sys/syscall.h>

/* Rereading maps may take one part in this many of the time, and save up for a burst. */
enum { READING_SHARE = 50 };
#define READING_BURST_NS (40 * NS_PER_MS)

/* A cgroup may be gone when it is next asked for, so this many stay while nothing runs in them. */
enum { SPARED_CGROUPS = 1024 };

enum filesystem { FILESYSTEM_UNSEEN, FILESYSTEM_OTHER, FILESYSTEM_IN_MEMORY };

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
	struct proc_probe *live = CONTAINER_OF(probe, struct proc_probe, probe);

	if (!map_get(&live->cgroups, cgroup_id)) {
		AUTO_FREE char *path = cgroup_path_of(cgroup_id, pid, tid);

		map_set(&live->cgroups, cgroup_id,
			catalog_add_name(&live->trace->catalog, path) + UINT64_C(1));
	}
	return (string_id)(map_get(&live->cgroups, cgroup_id) - 1);
}

/* Threads keep their own paths, so dropping these only means asking again. */
static void keep_cgroups(struct holder *holder, struct trace *trace)
{
	struct map *cgroups = &CONTAINER_OF(holder, struct proc_probe, holder)->cgroups;

	if (cgroups->count > SPARED_CGROUPS)
		map_free(cgroups);
	MAP_EACH(entry, cgroups)
		trace_keep(trace, ID_STRING, (string_id)(entry->value - 1));
}

static uint64_t heap_start(struct system_probe *probe, int32_t pid)
{
	struct proc_stat stat;

	return proc_stat(pid, NO_PID, &stat) ? stat.heap_start : 0;
}

/* glibc keeps a thread's descriptor, and in it the list of robust mutexes, atop its stack. */
static uint64_t stack_anchor(struct system_probe *probe, int32_t tid)
{
	void *head = NULL;
	size_t size;

	return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}

static bool accept_word(struct reader *line, const char *word)
{
	struct reader rest = *line;
	struct reader next = reader_until(&rest, ' ');

	if (next.left != strlen(word) || memcmp(next.next, word, next.left) != 0)
		return false;
	*line = rest;
	return true;
}

static void read_mounts(struct proc_probe *live, int32_t pid)
{
	AUTO_BUFFER mounts = { 0 };

	proc_read(pid, NO_PID, "mountinfo", &mounts);
	for (struct reader lines = reader_over(mounts.bytes, mounts.size); lines.left;) {
		struct reader line = reader_until(&lines, '\n');

		reader_until(&line, ' ');
		reader_until(&line, ' ');
		if (reader_digits(&line, 10) != 0 || !reader_accept(&line, ':'))
			continue;

		uint64_t minor = reader_digits(&line, 10);

		while (line.left && !accept_word(&line, "-"))
			reader_until(&line, ' ');
		map_set(&live->filesystems, minor,
			accept_word(&line, "tmpfs") || accept_word(&line, "hugetlbfs")
				? FILESYSTEM_IN_MEMORY
				: FILESYSTEM_OTHER);
	}
}

static bool is_in_memory(struct system_probe *probe, int32_t pid, const struct file_identity *file)
{
	struct proc_probe *live = CONTAINER_OF(probe, struct proc_probe, probe);

	if (file->device_major || !file->device_minor)
		return false;
	if (!map_get(&live->filesystems, file->device_minor))
		read_mounts(live, getpid());
	if (!map_get(&live->filesystems, file->device_minor))
		read_mounts(live, pid);
	if (!map_get(&live->filesystems, file->device_minor))
		map_set(&live->filesystems, file->device_minor, FILESYSTEM_OTHER);
	return map_get(&live->filesystems, file->device_minor) == FILESYSTEM_IN_MEMORY;
}

static void parse_maps(const struct buffer *text, struct maps_reading *reading)
{
	AUTO_BUFFER path = { 0 };
	struct map_event map;

	/* No path is longer than its line, so this room never moves. */
	buffer_room(&reading->paths, text->size + 1);
	for (struct reader lines = reader_over(text->bytes, text->size); lines.left;) {
		size_t count = reading->maps.count;

		/* A change between two reads can make the listing step back. */
		if (!proc_parse_mapping(&lines, &path, &map) ||
		    (count && map.start < reading->maps.items[count - 1].end))
			continue;
		map.path = reading->paths.bytes + reading->paths.size;
		buffer_add(&reading->paths, buffer_string(&path), path.size + 1);
		VECTOR_PUSH(&reading->maps, map);
	}
}

static bool read_maps(struct system_probe *probe, int32_t pid, int32_t tid,
		      struct maps_reading *reading)
{
	struct proc_probe *live = CONTAINER_OF(probe, struct proc_probe, probe);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO_BUFFER text = { 0 };

	reading->began_ns = reading->ended_ns = now_ns;
	if (live->readings_paid_ns > now_ns + READING_BURST_NS * READING_SHARE)
		return false;

	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool read = proc_read(pid, tid, "maps", &text);

	reading->ended_ns = clock_ns(CLOCK_MONOTONIC);
	if (read)
		parse_maps(&text, reading);
	live->readings_paid_ns = MAX(live->readings_paid_ns, now_ns) +
				 (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * READING_SHARE;
	return read;
}

void proc_probe_init(struct proc_probe *probe, struct trace *trace)
{
	*probe = (struct proc_probe){ .probe = { describe, cgroup_path, heap_start, stack_anchor,
						 is_in_memory, read_maps },
				      .trace = trace,
				      .holder = { .keep = keep_cgroups } };
	trace_add_holder(trace, &probe->holder);
}

void proc_probe_free(struct proc_probe *probe)
{
	holder_remove(&probe->holder);
	map_free(&probe->cgroups);
	map_free(&probe->filesystems);
}
