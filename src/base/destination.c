#include "base/destination.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MAX_LINKS = 40 };

struct walk {
	const char *path;
	unsigned links;
};

/* A name as it is, not followed. */
struct entry {
	int fd;
	struct stat status;
};

struct error *destination_failure(const char *path, int errnum)
{
	return error_remedy(error_errno(errnum, "cannot create %s", path),
			    "choose another place for the output");
}

static struct error *refusal(const char *path, const char *name, const char *what)
{
	return error_remedy(error_new("will not write to %s: %s is %s", path, name, what),
			    "remove it, name the place that it leads to, or choose another");
}

/* In a user namespace, root shows as whoever owns "/". */
static bool is_trusted(uid_t owner)
{
	struct stat top;

	return owner == geteuid() || owner == 0 || (stat("/", &top) == 0 && owner == top.st_uid);
}

static void entry_close(struct entry *entry)
{
	cleanup_close(&entry->fd);
}

/* Its descriptor is -1, with errno, if there is none. */
static struct entry entry_open(int folder, const char *name)
{
	struct entry entry = { openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) };

	if (entry.fd >= 0 && fstat(entry.fd, &entry.status) != 0)
		close(take_fd(&entry.fd));
	return entry;
}

/* Such as /proc/self/fd/1, whose text may be no path. Only the kernel can follow it. */
static bool is_kernels(const struct entry *link)
{
	struct statfs system;

	return fstatfs(link->fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static struct error *read_link(struct walk *walk, const struct entry *link, char text[PATH_MAX])
{
	ssize_t size = readlinkat(link->fd, "", text, PATH_MAX - 1);

	if (size < 0 || ++walk->links > MAX_LINKS)
		return destination_failure(walk->path, size < 0 ? errno : ELOOP);
	text[size] = '\0';
	return NULL;
}

static struct error *enter_path(struct walk *walk, int *folder, char *path);

static struct error *enter_name(struct walk *walk, int *folder, const char *name)
{
	CLEANUP(entry_close) struct entry entry = entry_open(*folder, name);
	bool is_link = S_ISLNK(entry.status.st_mode);
	char text[PATH_MAX];
	struct stat reached;

	if (entry.fd < 0)
		return destination_failure(walk->path, errno);
	if (is_link && !is_kernels(&entry)) {
		TRY(read_link(walk, &entry, text));
		TRY(enter_path(walk, folder, text));
	} else {
		AUTO_CLOSE int parent = take_fd(folder);

		*folder = openat(is_link ? parent : entry.fd, is_link ? name : ".",
				 O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (*folder < 0)
			return destination_failure(walk->path, errno);
	}
	/* A link to its owner's own folder is safe: they could write there anyway. */
	if (is_link && !is_trusted(entry.status.st_uid) &&
	    (fstat(*folder, &reached) != 0 || reached.st_uid != entry.status.st_uid))
		return refusal(walk->path, name, "another user's symbolic link");
	return NULL;
}

/* Replaces `folder` with the one at `path` from it. */
static struct error *enter_path(struct walk *walk, int *folder, char *path)
{
	if (*path == '/')
		TRY(enter_name(walk, folder, "/"));
	for (char *rest, *name = strtok_r(path, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest))
		TRY(enter_name(walk, folder, name));
	return NULL;
}

/* Moves the destination to `path`, which starts from its folder. */
static struct error *move_to(struct walk *walk, struct destination *destination, const char *path)
{
	const char *slash = strrchr(path, '/');
	AUTO_FREE char *way = string_format("%.*s", slash ? (int)(slash - path) + 1 : 0, path);

	free(destination->name);
	destination->name = string_copy(!slash ? path : slash[1] ? slash + 1 : ".");
	return enter_path(walk, &destination->folder, way);
}

void destination_close(struct destination *destination)
{
	if (destination->name)
		cleanup_close(&destination->folder);
	free(destination->name);
	*destination = (struct destination){ 0 };
}

/* Follows trusted links at the last name, and says what is there then: zeros for nothing. */
static struct error *follow_last(struct destination *destination, struct stat *found)
{
	for (struct walk walk = { destination->path };;) {
		CLEANUP(entry_close)
		struct entry entry = entry_open(destination->folder, destination->name);
		char text[PATH_MAX];

		*found = entry.status;
		if (!S_ISLNK(found->st_mode))
			return NULL;
		if (!is_trusted(found->st_uid))
			return refusal(walk.path, destination->name,
				       "another user's symbolic link");
		if (is_kernels(&entry))
			return NULL;
		TRY(read_link(&walk, &entry, text));
		TRY(move_to(&walk, destination, text));
	}
}

static bool others_can_write_in(int folder)
{
	struct stat status;

	return fstat(folder, &status) != 0 || !is_trusted(status.st_uid) ||
	       status.st_mode & (S_IWGRP | S_IWOTH);
}

static struct error *check_not_planted(const struct destination *destination,
				       const struct stat *file)
{
	/* Opening it would wait for as long as they liked. */
	if (S_ISFIFO(file->st_mode) && !is_trusted(file->st_uid))
		return refusal(destination->path, destination->name, "another user's FIFO");
	/* A hard link has no owner of its own. */
	if (!S_ISDIR(file->st_mode) && file->st_nlink > 1 &&
	    others_can_write_in(destination->folder))
		return refusal(destination->path, destination->name,
			       "a hard link, in a folder where other users can make one");
	return NULL;
}

struct error *destination_approach(const char *path, struct destination *destination)
{
	/* The working folder may be one that this user can't search. */
	int start = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	int errnum = *path ? errno : ENOENT;

	*destination = (struct destination){ path, start, string_copy("") };
	if (start < 0 || !*path)
		return destination_failure(path, errnum);
	return move_to(&(struct walk){ path }, destination, path);
}

struct error *destination_find(const char *path, struct destination *destination,
			       struct stat *found)
{
	TRY(destination_approach(path, destination));
	return follow_last(destination, found);
}

/* Opening it again would start at the file's beginning, over what is there. */
static int share_descriptor(const struct destination *destination)
{
	struct stat folder, own;

	if (fstat(destination->folder, &folder) == 0 && stat("/proc/self/fd", &own) == 0 &&
	    file_is_same(&folder, &own))
		return fcntl((int)strtol(destination->name, NULL, 10), F_DUPFD_CLOEXEC,
			     STDERR_FILENO + 1);
	return openat(destination->folder, destination->name,
		      O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

struct error *destination_open(const struct destination *destination, const struct stat *found,
			       int *opened)
{
	struct stat file;

	/* A descriptor that pgflt was given is whatever its giver chose. */
	if (S_ISLNK(found->st_mode)) {
		*opened = share_descriptor(destination);
		return *opened < 0 ? destination_failure(destination->path, errno) : NULL;
	}
	TRY(check_not_planted(destination, found));

	/* With O_CREAT, so that the kernel applies fs.protected_regular. */
	AUTO_CLOSE int fd = openat(destination->folder, destination->name,
				   O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW |
					   (S_ISREG(found->st_mode) ? O_NONBLOCK : 0),
				   0600);

	if (fd < 0 || fstat(fd, &file) != 0)
		return destination_failure(destination->path, errno);
	if (!file_is_same(&file, found))
		return refusal(destination->path, destination->name, "no longer what it was");
	*opened = take_fd(&fd);
	return NULL;
}
