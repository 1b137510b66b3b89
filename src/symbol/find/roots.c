#include "symbol/find/roots.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#if defined(SYS_openat2) && __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#endif

static bool read_key(int process_folder, int root, struct root_key *key)
{
	struct stat mounts, folder;

	if (fstatat(process_folder, "ns/mnt", &mounts, 0) != 0 || fstat(root, &folder) != 0)
		return false;
	*key = (struct root_key){ .mount_namespace = mounts.st_ino,
				  .device = folder.st_dev,
				  .inode = folder.st_ino };
#ifdef STATX_MNT_ID
	/* A namespace's number is reused, but not that of a mount which is held open. */
	struct statx more;

	if (statx(root, "", AT_EMPTY_PATH, STATX_MNT_ID, &more) == 0 &&
	    more.stx_mask & STATX_MNT_ID)
		key->mount = more.stx_mnt_id;
#endif
	return true;
}

static int open_folder(int parent, const char *path)
{
	return openat(parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool roots_init(struct roots *roots, const char *symfs)
{
	*roots = (struct roots){ .symfs = symfs ? open_folder(AT_FDCWD, symfs) : -1 };
	return !symfs || roots->symfs >= 0;
}

void roots_free(struct roots *roots)
{
	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (roots->slots[i].id)
			close(roots->slots[i].fd);
	cleanup_close(&roots->symfs);
}

static bool has_root(int process_folder)
{
	char first;

	return readlinkat(process_folder, "root", &first, 1) == 1 || errno != ENOENT;
}

int process_folder_open(int32_t pid)
{
	char path[300];

	snprintf(path, sizeof(path), "/proc/%d", pid);

	AUTO_CLOSE int leader = open_folder(AT_FDCWD, path);

	if (leader < 0 || has_root(leader))
		return take_fd(&leader);

	/* The first thread has ended. /proc/TID, unlike task/TID, has map_files too. */
	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *threads = opendir(path);
	int found = -1;

	if (!threads)
		return -1;
	for (const struct dirent *entry; found < 0 && (entry = readdir(threads));) {
		snprintf(path, sizeof(path), "/proc/%s", entry->d_name);

		AUTO_CLOSE int thread = entry->d_name[0] == '.' ? -1 : open_folder(AT_FDCWD, path);

		if (thread >= 0 && has_root(thread))
			found = take_fd(&thread);
	}
	closedir(threads);
	return found;
}

root_id roots_of_process(struct roots *roots, int process_folder)
{
	AUTO_CLOSE int root = open_folder(process_folder, "root");
	struct root_key key;

	if (root < 0 || !read_key(process_folder, root, &key))
		return NO_ROOT;
	if (!roots->own.inode) {
		AUTO_CLOSE int self = open_folder(AT_FDCWD, "/proc/self");
		AUTO_CLOSE int own = open_folder(AT_FDCWD, "/");

		read_key(self, own, &roots->own);
	}
	if (memcmp(&key, &roots->own, sizeof(key)) == 0)
		return OWN_ROOT;
	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (roots->slots[i].id && memcmp(&key, &roots->slots[i].key, sizeof(key)) == 0)
			return roots->slots[i].id;

	root_id id = FIRST_PROCESS_ROOT + roots->added++;
	size_t slot = id % MAX_ROOTS;

	if (roots->slots[slot].id)
		close(roots->slots[slot].fd);
	roots->slots[slot].key = key;
	roots->slots[slot].id = id;
	roots->slots[slot].fd = take_fd(&root);
	return id;
}

/* For kernels that can't confine a lookup: no link is followed, and no ".." either. */
static int walk_without_links(int root, const char *path)
{
	AUTO_FREE char *copy = string_copy(path);
	AUTO_CLOSE int at = open_folder(root, ".");

	for (char *rest = copy; rest && at >= 0;) {
		const char *name = strsep(&rest, "/");

		if (!*name)
			continue;
		if (text_equal(name, "..")) {
			errno = EXDEV;
			return -1;
		}

		AUTO_CLOSE int parent = take_fd(&at);

		at = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return take_fd(&at);
}

static int find_in_root(int root, const char *path)
{
#ifdef RESOLVE_IN_ROOT
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
		return fd;
#endif
	return walk_without_links(root, path);
}

static int folder_of(const struct roots *roots, root_id root)
{
	size_t slot = root % MAX_ROOTS;

	return root == SYMFS_ROOT	       ? roots->symfs
	       : roots->slots[slot].id == root ? roots->slots[slot].fd
					       : -1;
}

int roots_open(const struct roots *roots, root_id root, const char *path)
{
	if (root == OWN_ROOT)
		return file_open_stored(AT_FDCWD, path);

	int folder = folder_of(roots, root);

	errno = ENOENT;

	AUTO_CLOSE int found = folder < 0 ? -1 : find_in_root(folder, path);

	return found < 0 ? -1 : file_reopen_stored(found);
}

int roots_open_folder(const struct roots *roots, root_id root, const char *path)
{
	size_t slot = root % MAX_ROOTS;

	return roots->slots[slot].id == root ? find_in_root(roots->slots[slot].fd, path) : -1;
}

uint64_t roots_folder_device(const struct roots *roots, root_id root, const char *path)
{
	AUTO_FREE char *parent = string_format("%.*s", (int)(text_basename(path) - path), path);
	AUTO_CLOSE int found = root == OWN_ROOT ? open_folder(AT_FDCWD, parent)
						: find_in_root(folder_of(roots, root), parent);
	struct stat status;

	return fstat(found, &status) == 0 ? status.st_dev : 0;
}
