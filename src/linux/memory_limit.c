#include "linux/memory_limit.h"

#include "base/file.h"
#include "linux/procfs.h"

static const struct limit {
	const char *mount;
	const char *label; /* Before the path, in /proc/PID/cgroup. */
	const char *file;
	const char *counters;
	const char *counter; /* Before the number of times that it was reached. */
} limits[] = {
	{ "/sys/fs/cgroup", "\n0::", "memory.high", "memory.events", "\nhigh " },
	{ "/sys/fs/cgroup", "\n0::", "memory.max", "memory.events", "\nmax " },
	{ "/sys/fs/cgroup/memory", ":memory:", "memory.limit_in_bytes", "memory.failcnt", "\n" },
};

static char *if_reached(const struct limit *limit, const char *cgroup, uint64_t *bytes)
{
	AUTO_FREE char *counters = string_format("%s%s/%s", limit->mount, cgroup, limit->counters);
	AUTO_FREE char *file = string_format("%s%s/%s", limit->mount, cgroup, limit->file);
	AUTO_BUFFER text = { 0 };
	int64_t number;

	buffer_char(&text, '\n');
	error_free(file_read(counters, 4 * KIB, &text));

	const char *counter = strstr(buffer_string(&text), limit->counter);

	/* Version 1 writes "no limit" as a huge number. */
	if (!counter || !strtoull(counter + strlen(limit->counter), NULL, 10) ||
	    !file_read_number(file, &number) || number <= 0 || number > INT64_MAX / 2)
		return NULL;
	*bytes = (uint64_t)number;
	return string_copy(file);
}

char *memory_limit_reached(int32_t pid, const char *cgroup, uint64_t *bytes)
{
	AUTO_BUFFER text = { 0 };
	struct proc_stat stat;

	buffer_char(&text, '\n');
	/* Version 1 shows a process that has ended in the root. */
	if (proc_stat(pid, NO_PID, &stat) && stat.state != 'Z')
		proc_read(pid, NO_PID, "cgroup", &text);
	for (const struct limit *limit = limits; limit < limits + COUNT_OF(limits); limit++) {
		const char *line = strstr(buffer_string(&text), limit->label);
		const char *start = line ? line + strlen(limit->label) : cgroup ?: "";
		AUTO_FREE char *path = string_format("%.*s", (int)strcspn(start, "\n"), start);

		for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
			*slash = '\0';

			char *file = if_reached(limit, path, bytes);

			if (file)
				return file;
		}
	}
	return NULL;
}
