#include "linux/cgroups.h"

#include "base/file.h"
#include "base/text.h"
#include "linux/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct hierarchy {
	char mount[256]; /* Empty if there is none. */
	bool is_version_1;
};

static struct hierarchy find_hierarchy(void)
{
	struct hierarchy found = { "", false };
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	for (const struct mntent *mount;
	     mounts && !found.is_version_1 && (mount = getmntent(mounts));) {
		found.is_version_1 =
			text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
		if (found.is_version_1 ||
		    (!found.mount[0] && text_equal(mount->mnt_type, "cgroup2")))
			snprintf(found.mount, sizeof(found.mount), "%s", mount->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

static int open_cgroup_folder(int parent, const char *path)
{
	AUTO_CLOSE int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (fd < 0 || fstatfs(fd, &filesystem) != 0)
		return -1;
	return filesystem.f_type == CGROUP2_SUPER_MAGIC || filesystem.f_type == CGROUP_SUPER_MAGIC
		       ? take_fd(&fd)
		       : -1;
}

struct error *cgroup_open(const char *name, int *fd)
{
	struct hierarchy hierarchy = find_hierarchy();
	AUTO_FREE char *within = string_format("%s/%s", hierarchy.mount, name);

	if (!hierarchy.mount[0])
		return error_remedy(
			error_new("cannot trace cgroup %s: no cgroup hierarchy is mounted", name),
			"mount -t cgroup2 none /sys/fs/cgroup");
	*fd = open_cgroup_folder(AT_FDCWD, within);
	if (*fd < 0)
		*fd = open_cgroup_folder(AT_FDCWD, name);
	if (*fd < 0)
		return error_remedy(error_new("there is no cgroup %s in %s", name, hierarchy.mount),
				    "find a process's cgroup with: cat /proc/PID/cgroup");
	return NULL;
}

/* Visits a cgroup and those below it, until `visit` gives true. `path` then names that one. */
static bool walk(int fd, struct buffer *path, bool (*visit)(int fd, void *context), void *context)
{
	bool found = visit(fd, context);
	DIR *folder = found ? NULL : fdopendir(open_cgroup_folder(fd, "."));
	size_t length = path->size;

	if (!folder)
		return found;
	for (const struct dirent *entry; !found && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
		    text_equal(entry->d_name, ".."))
			continue;

		AUTO_CLOSE int child = open_cgroup_folder(fd, entry->d_name);

		path->size = length;
		buffer_format(path, "/%s", entry->d_name);
		found = child >= 0 && walk(child, path, visit, context);
	}
	closedir(folder);
	return found;
}

void cgroup_visit_all(const char *mount, bool (*visit)(int fd, void *context), void *context)
{
	AUTO_CLOSE int root = open_cgroup_folder(AT_FDCWD, mount);
	AUTO_BUFFER path = { 0 };

	if (root >= 0)
		walk(root, &path, visit, context);
}

static bool add_members(int fd, void *pids)
{
	AUTO_CLOSE int members = file_open_regular(fd, "cgroup.procs");
	AUTO_BUFFER text = { 0 };

	error_free(file_read_fd(members, "cgroup.procs", 64 * MIB, &text));
	for (struct reader lines = reader_over(text.bytes, text.size); lines.left;
	     reader_accept(&lines, '\n'))
		VECTOR_PUSH((id_list *)pids, (int32_t)reader_digits(&lines, 10));
	return false;
}

void cgroup_list_processes(int fd, id_list *pids)
{
	AUTO_BUFFER path = { 0 };

	walk(fd, &path, add_members, pids);
}

static bool has_id(int fd, void *id)
{
	struct stat status;

	/* A 32-bit kernel keeps a generation in the upper half of the id. */
	return fstat(fd, &status) == 0 &&
	       (uint32_t)status.st_ino == (uint32_t) * (const uint64_t *)id;
}

static char *current_path(const struct hierarchy *hierarchy, int32_t pid, int32_t tid)
{
	const char *label = hierarchy->is_version_1 ? "perf_event:" : "\n0::";
	AUTO_BUFFER text = { 0 };

	buffer_char(&text, '\n');

	char *found =
		proc_read(pid, tid, "cgroup", &text) ? strstr(buffer_string(&text), label) : NULL;

	if (!found)
		return NULL;
	found += strlen(label);
	found[strcspn(found, "\n")] = '\0';
	return string_copy(found);
}

char *cgroup_of_process(int32_t pid)
{
	struct hierarchy hierarchy = find_hierarchy();

	return current_path(&hierarchy, pid, NO_PID);
}

char *cgroup_path_of(uint64_t id, int32_t pid, int32_t tid)
{
	struct hierarchy hierarchy = find_hierarchy();
	AUTO_CLOSE int root = open_cgroup_folder(AT_FDCWD, hierarchy.mount);
	AUTO_FREE char *current = current_path(&hierarchy, pid, tid);
	AUTO_BUFFER path = { 0 };

	if (root < 0)
		return NULL;
	if (current) {
		AUTO_FREE char *relative = string_format(".%s", current);
		AUTO_CLOSE int fd = open_cgroup_folder(root, relative);

		if (has_id(fd, &id))
			return string_copy(current);
	}
	/* The thread has moved, or gone. */
	if (!walk(root, &path, has_id, &id))
		return NULL;
	return string_copy(path.size ? buffer_string(&path) : "/");
}
