#include "linux/cgroup_limits.h"

#include "base/file.h"
#include "base/text.h"
#include "linux/cgroups.h"
#include "linux/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* Reading this many delays the start by about 0.1 s. With more, limits among the rest aren't named.
 */
enum { MAX_CGROUPS = 4096 };

enum { MEMORY_V2, MEMORY_V1, CPU_V2, CPU_V1 };

static const struct hierarchy {
	const char *mount;
	const char *controller; /* In /proc/PID/cgroup, where version 2 has none. */
	const char *counters[2]; /* The first of these files that exists. */
	struct limit {
		const char *file;
		const char *counter; /* Before the number of times that it was reached. */
		enum limit_kind kind;
	} limits[2];
} hierarchies[] = {
	/* Linux 5.2 added descendants' events to memory.events, and made the file without them. */
	[MEMORY_V2] = { "/sys/fs/cgroup",
			"",
			{ "memory.events.local", "memory.events" },
			{ { "memory.high", "\nhigh ", LIMIT_HIGH },
			  { "memory.max", "\nmax ", LIMIT_MAX } } },
	[MEMORY_V1] = { "/sys/fs/cgroup/memory",
			"memory",
			{ "memory.failcnt" },
			{ { "memory.limit_in_bytes", "\n", LIMIT_MAX } } },
	[CPU_V2] = { "/sys/fs/cgroup",
		     "",
		     { "cpu.stat" },
		     { { "cpu.max", "\nnr_throttled ", LIMIT_CPU } } },
	[CPU_V1] = { "/sys/fs/cgroup/cpu",
		     "cpu",
		     { "cpu.stat" },
		     { { "cpu.cfs_quota_us", "\nnr_throttled ", LIMIT_CPU } } },
};

enum { LIMITS = COUNT_OF(hierarchies->limits) };

struct reading {
	uint64_t keys[LIMITS]; /* By inode, since a new cgroup may have an old one's name. */
	uint64_t times[LIMITS];
};

static bool read_counters(const struct hierarchy *hierarchy, int folder, struct reading *reading)
{
	AUTO_CLOSE int fd = -1;
	AUTO_BUFFER text = { 0 };
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(hierarchy->counters) && hierarchy->counters[i] && fd < 0;
	     i++)
		fd = openat(folder, hierarchy->counters[i], O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(folder, &status) != 0)
		return false;
	buffer_char(&text, '\n');
	error_free(file_read_fd(fd, "a cgroup's counters", 4 * KIB, &text));
	for (size_t i = 0; i < LIMITS; i++) {
		const char *name = hierarchy->limits[i].counter;
		const char *counter = name ? strstr(buffer_string(&text), name) : NULL;

		reading->keys[i] = (uint64_t)status.st_ino * LIMITS + i;
		reading->times[i] = counter ? strtoull(counter + strlen(name), NULL, 10) : 0;
	}
	return true;
}

struct survey {
	const struct hierarchy *hierarchy;
	struct limit_counts *counts;
};

static bool note_counts(int folder, void *context)
{
	const struct survey *survey = context;
	struct reading reading;

	if (read_counters(survey->hierarchy, folder, &reading))
		for (size_t i = 0; i < LIMITS; i++)
			map_set(&survey->counts->of_memory, reading.keys[i], reading.times[i] + 1);
	return ++survey->counts->visited > MAX_CGROUPS;
}

/* The memory controller is in one hierarchy at most, so their inodes never meet. */
void limit_counts_take(struct limit_counts *counts)
{
	limit_counts_free(counts);
	for (size_t i = MEMORY_V2; i <= MEMORY_V1; i++)
		cgroup_visit_all(hierarchies[i].mount, note_counts,
				 &(struct survey){ &hierarchies[i], counts });
}

void limit_counts_free(struct limit_counts *counts)
{
	map_free(&counts->of_memory);
	map_free(&counts->of_cpus);
	*counts = (struct limit_counts){ 0 };
}

/* A cgroup that wasn't seen is new, if all were. Version 1's counter can be set back to 0. */
static bool has_risen(struct limit_counts *before, enum limit_kind kind, uint64_t key,
		      uint64_t times)
{
	if (kind == LIMIT_CPU && !map_get(&before->of_cpus, key))
		map_set(&before->of_cpus, key, times + 1);

	uint64_t earlier = map_get(kind == LIMIT_CPU ? &before->of_cpus : &before->of_memory, key);

	return times && (earlier ? times != earlier - 1 : before->visited <= MAX_CGROUPS);
}

/* 0 where there is no limit, which is written as "max", as -1 or as a huge number. */
static uint64_t read_limit(const char *folder, const char *file, enum limit_kind kind)
{
	AUTO_FREE char *period_file = string_format("%s/cpu.cfs_period_us", folder);
	AUTO_BUFFER text = { 0 };
	char *rest;

	error_free(file_read(file, KIB, &text));

	int64_t number = strtoll(buffer_string(&text), &rest, 10);
	int64_t period = strtoll(rest, NULL, 10);

	if (number <= 0 || number > INT64_MAX / 2)
		return 0;
	if (kind != LIMIT_CPU)
		return (uint64_t)number;
	return (period || file_read_number(period_file, &period)) && period > 0
		       ? (uint64_t)number * 1000 / (uint64_t)period
		       : 0;
}

static char *if_reached(struct limit_counts *before, const struct hierarchy *hierarchy,
			uint32_t kinds, const char *path, uint64_t *value)
{
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct reading now;

	if (folder < 0 || !read_counters(hierarchy, folder, &now))
		return NULL;
	for (size_t i = 0; i < LIMITS; i++) {
		const struct limit *limit = &hierarchy->limits[i];

		if (!(limit->kind & kinds) ||
		    !has_risen(before, limit->kind, now.keys[i], now.times[i]))
			continue;

		AUTO_FREE char *file = string_format("%s/%s", path, limit->file);

		*value = read_limit(path, file, limit->kind);
		if (*value)
			return string_copy(file);
	}
	return NULL;
}

char *limit_cgroups_of(int32_t pid)
{
	AUTO_BUFFER text = { 0 };
	struct proc_stat stat;

	/* Version 1 shows a process that is ending in the root. */
	return proc_read(pid, NO_PID, "cgroup", &text) && proc_stat(pid, NO_PID, &stat) &&
			       stat.state != 'Z' && !stat.is_exiting
		       ? string_copy(buffer_string(&text))
		       : NULL;
}

/* Each line is "NUMBER:CONTROLLERS:PATH". The caller frees the result. */
static char *cgroup_for(const char *controller, const char *cgroups, const char *otherwise)
{
	AUTO_FREE char *copy = string_copy(cgroups);

	for (char *rest = copy; rest;) {
		char *line = strsep(&rest, "\n");

		strsep(&line, ":");
		for (char *names = strsep(&line, ":"); names && line;)
			if (text_equal(strsep(&names, ","), controller))
				return string_copy(line);
	}
	return string_copy(otherwise);
}

char *limit_reached(struct limit_counts *before, uint32_t kinds, const char *cgroups,
		    const char *path, uint64_t *value)
{
	for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
		const struct hierarchy *hierarchy = &hierarchies[i];

		if (!(kinds & (hierarchy->limits[0].kind | hierarchy->limits[1].kind)))
			continue;

		AUTO_FREE char *cgroup =
			cgroup_for(hierarchy->controller, cgroups ?: "", path ?: "");
		AUTO_FREE char *folder = string_format("%s%s", hierarchy->mount,
						       text_equal(cgroup, "/") ? "" : cgroup);
		char *below = folder + strlen(hierarchy->mount);

		for (char *slash = below + strlen(below); slash; slash = strrchr(below, '/')) {
			*slash = '\0';

			char *file = if_reached(before, hierarchy, kinds, folder, value);

			if (file)
				return file;
		}
	}
	return NULL;
}

struct search {
	struct limit_counts *before;
	size_t found;
	char folder[PATH_MAX];
};

static bool note_if_risen(int folder, void *context)
{
	struct search *search = context;
	struct reading now;

	if (!read_counters(&hierarchies[MEMORY_V1], folder, &now) ||
	    !has_risen(search->before, LIMIT_MAX, now.keys[0], now.times[0]))
		return false;

	AUTO_FREE char *link = string_format("/proc/self/fd/%d", folder);

	return search->found++ || readlink(link, search->folder, sizeof(search->folder) - 1) < 0;
}

char *limit_reached_alone(struct limit_counts *before, uint64_t *bytes)
{
	const struct hierarchy *hierarchy = &hierarchies[MEMORY_V1];
	struct search search = { before };

	if (before->visited <= MAX_CGROUPS)
		cgroup_visit_all(hierarchy->mount, note_if_risen, &search);
	return search.found == 1 ? if_reached(before, hierarchy, LIMIT_MAX, search.folder, bytes)
				 : NULL;
}
