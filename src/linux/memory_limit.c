#include "linux/memory_limit.h"

#include "base/file.h"
#include "linux/cgroups.h"
#include "linux/procfs.h"

#include <fcntl.h>

/* Reading this many delays the start by about 0.1 s. With more, limits among the rest aren't named.
 */
enum { MAX_CGROUPS = 4096 };

static const struct hierarchy {
	const char *mount;
	const char *label; /* Before the path, in /proc/PID/cgroup. */
	const char *counters[2]; /* The first of these files that exists. */
	struct limit {
		const char *file;
		const char *counter; /* Before the number of times that it was reached. */
	} limits[2];
} hierarchies[] = {
	/* Linux 5.2 added descendants' events to memory.events, and made the file without them. */
	{ "/sys/fs/cgroup",
	  "\n0::",
	  { "memory.events.local", "memory.events" },
	  { { "memory.high", "\nhigh " }, { "memory.max", "\nmax " } } },
	{ "/sys/fs/cgroup/memory",
	  ":memory:",
	  { "memory.failcnt" },
	  { { "memory.limit_in_bytes", "\n" } } },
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
			map_set(&survey->counts->by_cgroup, reading.keys[i], reading.times[i] + 1);
	return ++survey->counts->visited > MAX_CGROUPS;
}

/* The memory controller is in one hierarchy at most, so their inodes never meet. */
void limit_counts_take(struct limit_counts *counts)
{
	limit_counts_free(counts);
	for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
		cgroup_visit_all(hierarchies[i].mount, note_counts,
				 &(struct survey){ &hierarchies[i], counts });
}

void limit_counts_free(struct limit_counts *counts)
{
	map_free(&counts->by_cgroup);
	*counts = (struct limit_counts){ 0 };
}

/* A cgroup that wasn't seen is new, if all were. Version 1's counter can be set back to 0. */
static bool has_risen(const struct limit_counts *before, uint64_t key, uint64_t times)
{
	uint64_t earlier = map_get(&before->by_cgroup, key);

	return times && (earlier ? times != earlier - 1 : before->visited <= MAX_CGROUPS);
}

static char *if_reached(const struct limit_counts *before, const struct hierarchy *hierarchy,
			const char *cgroup, uint64_t *bytes)
{
	AUTO_FREE char *path = string_format("%s%s", hierarchy->mount, cgroup);
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct reading now;

	if (folder < 0 || !read_counters(hierarchy, folder, &now))
		return NULL;
	for (size_t i = 0; i < LIMITS; i++) {
		if (!has_risen(before, now.keys[i], now.times[i]))
			continue;

		AUTO_FREE char *file = string_format("%s/%s", path, hierarchy->limits[i].file);
		int64_t number;

		/* Version 1 writes "no limit" as a huge number. */
		if (file_read_number(file, &number) && number > 0 && number <= INT64_MAX / 2) {
			*bytes = (uint64_t)number;
			return string_copy(file);
		}
	}
	return NULL;
}

char *memory_cgroups_of(int32_t pid)
{
	AUTO_BUFFER text = { 0 };
	struct proc_stat stat;

	buffer_char(&text, '\n');
	/* Version 1 shows a process that has ended in the root. */
	return proc_read(pid, NO_PID, "cgroup", &text) && proc_stat(pid, NO_PID, &stat) &&
			       stat.state != 'Z'
		       ? string_copy(buffer_string(&text))
		       : NULL;
}

char *memory_limit_reached(const struct limit_counts *before, const char *cgroups, const char *path,
			   uint64_t *bytes)
{
	for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
		const char *line = strstr(cgroups ?: "", hierarchies[i].label);
		const char *start = line ? line + strlen(hierarchies[i].label) : path ?: "";
		AUTO_FREE char *cgroup = string_format("%.*s", (int)strcspn(start, "\n"), start);

		for (char *slash = cgroup + strlen(cgroup); slash; slash = strrchr(cgroup, '/')) {
			*slash = '\0';

			char *file = if_reached(before, &hierarchies[i], cgroup, bytes);

			if (file)
				return file;
		}
	}
	return NULL;
}
