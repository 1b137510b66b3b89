#include "linux/procfs.h"

#include "base/file.h"
#include "base/map.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

/* The kernel gives its first pid namespace this inode. */
#define MACHINE_PID_NAMESPACE 0xeffffffcU

#define MAX_PROC_FILE (256 * MIB)

/* A flag in a stat file, from the kernel's sched.h. */
enum { PF_EXITING = 0x4 };

/* The /proc of another pid namespace would describe other processes under the same numbers. */
static bool proc_is_ours(void)
{
	static int verdict;
	char self[16] = "";

	if (!verdict)
		verdict = readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
					  strtol(self, NULL, 10) == getpid()
				  ? 1
				  : -1;
	return verdict > 0;
}

bool proc_read(int32_t pid, int32_t tid, const char *name, struct buffer *contents)
{
	if (!proc_is_ours())
		return false;

	AUTO_FREE char *path = tid == NO_PID ? string_format("/proc/%d/%s", pid, name)
					     : string_format("/proc/%d/task/%d/%s", pid, tid, name);
	struct error *error = file_read(path, MAX_PROC_FILE, contents);
	bool read = !error;

	error_free(error);
	return read;
}

bool proc_stat(int32_t pid, int32_t tid, struct proc_stat *stat)
{
	/* As proc(5) numbers them. */
	enum {
		STATE = 3,
		PARENT,
		FLAGS = 9,
		MINOR,
		CHILDREN_MINOR,
		MAJOR,
		CHILDREN_MAJOR,
		USER_TICKS,
		THREADS = 20,
		START_TIME = 22,
		HEAP_START = 47,
		FIELDS
	};
	AUTO_BUFFER text = { 0 };
	uint64_t fields[FIELDS] = { 0 };

	if (!proc_read(pid, tid, "stat", &text))
		return false;

	/* The name may hold spaces and brackets of its own. */
	const char *open = strchr(buffer_string(&text), '(');
	const char *close = strrchr(buffer_string(&text), ')');

	if (!open || !close || close < open)
		return false;

	struct reader rest = reader_over(close + 1, strlen(close + 1));

	reader_accept(&rest, ' ');

	char state = (char)reader_u8(&rest);

	reader_accept(&rest, ' ');
	for (size_t i = STATE + 1; i < FIELDS && rest.left; i++) {
		struct reader field = reader_until(&rest, ' ');

		fields[i] = reader_digits(&field, 10);
	}
	*stat = (struct proc_stat){
		.state = state,
		.is_exiting = fields[FLAGS] & PF_EXITING,
		.parent = (int32_t)fields[PARENT],
		.minor = fields[MINOR],
		.major = fields[MAJOR],
		.children_minor = fields[CHILDREN_MINOR],
		.children_major = fields[CHILDREN_MAJOR],
		.user_ticks = fields[USER_TICKS],
		.threads = fields[THREADS],
		.start_time = fields[START_TIME],
		.heap_start = fields[HEAP_START],
	};
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(close - open - 1), open + 1);
	return !rest.failed;
}

bool proc_status_number(int32_t tid, const char *key, uint64_t *number)
{
	AUTO_BUFFER text = { 0 };
	AUTO_FREE char *label = string_format("\n%s:\t", key);
	const char *found = proc_read(tid, NO_PID, "status", &text)
				    ? strstr(buffer_string(&text), label)
				    : NULL;

	if (!found)
		return false;

	struct reader value = reader_over(found, strlen(found));

	reader_skip(&value, strlen(label) + strspn(found + strlen(label), " "));
	*number = reader_digits(&value, 10);
	return !value.failed;
}

bool proc_exists(int32_t tid)
{
	return kill(tid, 0) == 0 || errno != ESRCH;
}

bool proc_is_running(int32_t pid)
{
	struct proc_stat stat;

	return proc_stat(pid, NO_PID, &stat) && proc_stat_is_running(&stat, true);
}

static void list_numbered(const char *path, id_list *ids)
{
	DIR *folder = proc_is_ours() ? opendir(path) : NULL;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] > '0' && entry->d_name[0] <= '9')
			VECTOR_PUSH(ids, (int32_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
}

void proc_list_processes(id_list *pids)
{
	list_numbered("/proc", pids);
}

/* By each process's parent: not every kernel has the `children` files, and they may skip some. */
void proc_list_descendants(const id_list *ancestors, id_list *found)
{
	struct map youngest_child = { 0 }, elder_sibling = { 0 }, is_ancestor = { 0 };
	id_list pids = { 0 }, queue = { 0 };
	struct proc_stat stat;

	VECTOR_EACH(pid, ancestors) {
		map_set(&is_ancestor, (uint32_t)*pid, 1);
		VECTOR_PUSH(&queue, *pid);
	}
	proc_list_processes(&pids);
	VECTOR_EACH(pid, &pids) {
		/* No ancestor is listed as a child, so reused numbers can't make a circle. */
		if (*pid == getpid() || map_get(&is_ancestor, (uint32_t)*pid) ||
		    !proc_stat(*pid, NO_PID, &stat) || !proc_stat_is_running(&stat, true))
			continue;
		map_set(&elder_sibling, (uint32_t)*pid,
			map_get(&youngest_child, (uint32_t)stat.parent));
		map_set(&youngest_child, (uint32_t)stat.parent, (uint32_t)*pid);
	}
	for (size_t i = 0; i < queue.count; i++) {
		for (uint64_t child = map_get(&youngest_child, (uint32_t)queue.items[i]); child;
		     child = map_get(&elder_sibling, child)) {
			VECTOR_PUSH(&queue, (int32_t)child);
			VECTOR_PUSH(found, (int32_t)child);
		}
	}
	map_free(&youngest_child);
	map_free(&elder_sibling);
	map_free(&is_ancestor);
	VECTOR_FREE(&pids);
	VECTOR_FREE(&queue);
}

void proc_list_threads(int32_t pid, id_list *tids)
{
	AUTO_FREE char *path = string_format("/proc/%d/task", pid);

	list_numbered(path, tids);
}

static uint64_t number_before(struct reader *line, unsigned base, char separator)
{
	uint64_t number = reader_digits(line, base);

	if (line->left && !reader_accept(line, separator))
		reader_fail(line);
	return number;
}

bool proc_parse_mapping(struct reader *lines, struct buffer *path, struct map_event *map)
{
	struct reader line = reader_until(lines, '\n');

	*map = (struct map_event){ .start = number_before(&line, 16, '-') };
	map->end = number_before(&line, 16, ' ');
	map->flags = reader_u8(&line) == 'r' ? MAPPING_READ : 0U;
	map->flags |= reader_u8(&line) == 'w' ? MAPPING_WRITE : 0U;
	map->flags |= reader_u8(&line) == 'x' ? MAPPING_EXEC : 0U;
	map->flags |= reader_u8(&line) == 's' ? MAPPING_SHARED : 0U;
	reader_accept(&line, ' ');
	map->file_offset = number_before(&line, 16, ' ');
	map->identity.device_major = (uint32_t)number_before(&line, 16, ':');
	map->identity.device_minor = (uint32_t)number_before(&line, 16, ' ');
	map->identity.inode = number_before(&line, 10, ' ');
	while (reader_accept(&line, ' '))
		;
	path->size = 0;
	buffer_add(path, line.next, line.left);
	map->path = buffer_string(path);
	return !line.failed;
}

struct error *proc_pid_namespace(uint32_t *inode)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) == 0)
		*inode = status.st_ino == MACHINE_PID_NAMESPACE ? 0 : (uint32_t)status.st_ino;
	else if (access("/proc/self/ns", F_OK) != 0) /* Else the kernel has no such namespaces. */
		return error_remedy(error_errno(errno, "cannot tell pgflt's pid namespace"),
				    "mount /proc");
	return NULL;
}
