#include "base/output_file.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/temporary.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>

enum { PRIVATE_MODE = 0600, PUBLIC_MODE = 0666, MAX_DRAFT_TRIES = 8 };
/* An ACL is a version, then entries of a 16-bit tag, 16 bits of rights and an id; little-endian. */
enum { ACL_FIRST = 4, ACL_STEP = 8, ACL_RIGHTS = 2, ACL_OWN_GROUP = 0x04, ACL_OTHERS = 0x20 };

static const char acl_name[] = "system.posix_acl_access";

static struct error *busy(const struct output_file *file, const char *suffix)
{
	return error_remedy(error_new("another program is writing %s%s", file->place.path, suffix),
			    "wait for it, or give this output a name of its own with -o");
}

static bool is_locked(int folder, const char *name)
{
	AUTO_CLOSE int fd = file_open_regular(folder, name);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* Whether the lock is ours, on the file that has the name now. */
static bool lock_named(int fd, int folder, const char *name)
{
	struct stat held, named;

	return (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
	       fstat(fd, &held) == 0 && fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       file_is_same(&held, &named);
}

/* Its name follows from the output's, so two writers meet here, and a dead one's is cleared up. */
static struct error *create_draft(struct output_file *file, mode_t mode, int *opened)
{
	const struct destination *place = &file->place;
	AUTO_FREE char *name =
		string_format(".pgflt-%016" PRIx64, hash_bytes(place->name, strlen(place->name)));

	for (int tries = 0; tries < MAX_DRAFT_TRIES; tries++) {
		AUTO_CLOSE int fd =
			openat(place->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

		if (fd < 0 && errno != EEXIST)
			return destination_failure(place->path, errno);
		if (fd >= 0 && lock_named(fd, place->folder, name)) {
			file->draft = string_copy(name);
			file->litter = temporary_add(place->folder, name);
			*opened = take_fd(&fd);
			return NULL;
		}

		AUTO_CLOSE int other = file_open_regular(place->folder, name);

		if (other >= 0 && lock_named(other, place->folder, name))
			unlinkat(place->folder, name, 0);
	}
	return error_remedy(busy(file, ""), "if none is, remove %s from that folder", name);
}

static mode_t mode_to_keep(const struct output_file *file)
{
	return file->former.st_mode & (file->rules.is_public ? PUBLIC_MODE : PRIVATE_MODE);
}

static bool ran_sudo(uid_t uid)
{
	const char *caller = getenv("SUDO_UID");

	return caller && strtoul(caller, NULL, 10) == uid;
}

static bool lacks_acl(void)
{
	return errno == ENODATA || errno == ENOTSUP;
}

/* Gives a public draft the former file's group and ACL, and says what mode is then no wider. */
static mode_t keep_readers(const struct output_file *file, int fd)
{
	uint8_t acl[ACL_FIRST + 512 * ACL_STEP];
	mode_t mode = mode_to_keep(file);
	bool has_group = fchown(fd, (uid_t)-1, file->former.st_gid) == 0;
	ssize_t size = getxattr(file->place.path, acl_name, acl, sizeof(acl));

	if (!has_group) {
		/* Its members now count as others. With an ACL, the mode shows only their limit. */
		mode_t theirs = mode >> 3 & S_IRWXO;

		for (ssize_t at = ACL_FIRST; at < size; at += ACL_STEP) {
			if (acl[at] == ACL_OWN_GROUP)
				theirs &= acl[at + ACL_RIGHTS];
			if (acl[at] == ACL_OWN_GROUP || acl[at] == ACL_OTHERS)
				acl[at + ACL_RIGHTS] = 0;
		}
		mode &= S_IRWXU | (size > 0 ? S_IRWXG : 0) | theirs;
	}

	/* One that the draft got from its folder would come into force with the mode. */
	bool is_kept = size > 0 ? fsetxattr(fd, acl_name, acl, (size_t)size, 0) == 0
				: lacks_acl() && (fremovexattr(fd, acl_name) == 0 || lacks_acl());

	return is_kept ? mode : mode & PRIVATE_MODE;
}

/* A file stays its owner's only in their own folder: one in /tmp may have been put there as a trap.
 */
static void hand_over(const struct output_file *file, int fd)
{
	const struct stat *former = &file->former;
	const struct owner *owner = file->rules.owner;
	struct stat folder;
	bool is_replaced = S_ISREG(former->st_mode) && !file->rules.keeps_old;
	bool stays_theirs = is_replaced && fstat(file->place.folder, &folder) == 0 &&
			    folder.st_uid == former->st_uid &&
			    (file->rules.is_public || ran_sudo(former->st_uid));

	/* Where this is refused, as on FAT, the file is as the file system makes all files. */
	if (owner)
		(void)!fchown(fd, owner->uid, owner->gid);
	else if (stays_theirs)
		(void)!fchown(fd, former->st_uid, (gid_t)-1);
	if (is_replaced)
		(void)fchmod(fd,
			     file->rules.is_public ? keep_readers(file, fd) : mode_to_keep(file));
}

static struct error *check_old(struct output_file *file)
{
	const struct destination *place = &file->place;
	AUTO_FREE char *old = string_format("%s.old", place->name);

	if (fstatat(place->folder, old, &file->doomed, AT_SYMLINK_NOFOLLOW) != 0)
		file->doomed = (struct stat){ 0 };
	else if (!S_ISREG(file->doomed.st_mode) && !S_ISLNK(file->doomed.st_mode))
		return error_remedy(
			error_new("cannot keep %s as %s.old, which is not a regular file",
				  place->path, place->path),
			"move that away, or choose another name with -o");
	return is_locked(place->folder, old) ? busy(file, ".old") : NULL;
}

/* Under the draft's lock, so that no other pgflt changes it meanwhile. */
static struct error *check_former(struct output_file *file)
{
	const struct destination *place = &file->place;

	if (fstatat(place->folder, place->name, &file->former, AT_SYMLINK_NOFOLLOW) != 0) {
		file->former = (struct stat){ 0 };
		return errno == ENOENT ? NULL : destination_failure(place->path, errno);
	}
	/* Anyone may lock a file that anyone may read. Its writer keeps a draft open instead. */
	if (!file->rules.is_polled && is_locked(place->folder, place->name))
		return busy(file, "");
	if (file->rules.keeps_old)
		return check_old(file);
	file->doomed = file->former;
	return !file->rules.is_polled && faccessat(place->folder, place->name, W_OK, 0) != 0
		       ? destination_failure(place->path, errno)
		       : NULL;
}

/* Not one with other names, or mounted there as in a container, or another's in a sticky folder. */
static bool can_be_replaced(const struct output_file *file)
{
	const struct destination *place = &file->place;
	AUTO_CLOSE int fd = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	uid_t self = geteuid();
	struct stat folder;

	return (file->former.st_nlink == 1 || file->rules.keeps_old) &&
	       faccessat(place->folder, ".", W_OK, 0) == 0 && fstat(place->folder, &folder) == 0 &&
	       file_mount_id(fd) == file_mount_id(place->folder) &&
	       (!(folder.st_mode & S_ISVTX) || !self || self == folder.st_uid ||
		self == file->former.st_uid);
}

static struct error *open_to_rewrite(struct output_file *file, int *fd)
{
	const char *path = file->place.path;

	if (file->rules.keeps_old)
		return error_remedy(
			error_new("cannot keep %s as %s.old: it can't be renamed", path, path),
			"choose another name with -o");
	if (!file->rules.is_public && geteuid() && geteuid() != file->former.st_uid)
		return error_remedy(
			error_new("will not write to %s: it is another user's, who could read it",
				  path),
			"choose another place for the output");
	TRY(destination_open(&file->place, &file->former, fd));
	file->doomed = file->former;
	file->is_rewritten = true;
	return lock_named(*fd, file->place.folder, file->place.name) ? NULL : busy(file, "");
}

static struct error *open_draft(struct output_file *file, int *fd)
{
	TRY(create_draft(file,
			 file->rules.is_public && !S_ISREG(file->former.st_mode) ? PUBLIC_MODE
										 : PRIVATE_MODE,
			 fd));
	if (file->held)
		close(file->held);
	file->held = 0;
	TRY(check_former(file));
	hand_over(file, *fd);
	return NULL;
}

/* Such as /dev/stdout, which other programs need to stay a link. */
static bool leads_to_no_file(const char *path)
{
	struct destination place;
	struct stat found = { 0 };

	struct error *error = destination_find(path, &place, &found);
	bool is_other = !error && found.st_mode && !S_ISREG(found.st_mode);

	error_free(error);
	destination_close(&place);
	return is_other;
}

static struct error *open_polled(struct output_file *file, const char *path, int *fd)
{
	const struct destination *place = &file->place;

	TRY(destination_approach(path, &file->place));
	if (leads_to_no_file(path))
		return error_remedy(error_new("will not replace %s: it is not a file", path),
				    "name a file, or - for standard output");
	if (fstatat(place->folder, place->name, &file->former, AT_SYMLINK_NOFOLLOW) != 0)
		file->former = (struct stat){ 0 };
	return open_draft(file, fd);
}

struct error *output_file_open(struct output_file *file, const char *path,
			       const struct output_rules *rules, int *fd)
{
	*file = (struct output_file){ .rules = *rules };
	if (rules->is_polled)
		return open_polled(file, path, fd);
	TRY(destination_find(path, &file->place, &file->former));
	if (!file->former.st_mode)
		return open_draft(file, fd);
	if (S_ISREG(file->former.st_mode))
		return can_be_replaced(file) ? open_draft(file, fd) : open_to_rewrite(file, fd);
	TRY(destination_open(&file->place, &file->former, fd));
	if (fstat(*fd, &file->doomed) != 0 || !S_ISREG(file->doomed.st_mode))
		file->doomed = (struct stat){ 0 };
	return NULL;
}

static void forget_draft(struct output_file *file)
{
	free(file->draft);
	file->draft = NULL;
	file->litter = NULL;
}

struct error *output_file_withdraw_draft(struct output_file *file, int fd)
{
	const struct destination *place = &file->place;

	if (!file->draft)
		return NULL;
	if (!file->doomed.st_mode || file->rules.keeps_old || lseek(fd, 0, SEEK_CUR) != 0)
		return output_file_publish(file);

	/* The former file stays until there is something to put in its place, and holds the lock.
	 */
	AUTO_CLOSE int former = file_open_regular(place->folder, place->name);

	if (former >= 0 && lock_named(former, place->folder, place->name)) {
		file->held = take_fd(&former);
		temporary_remove(file->litter);
		forget_draft(file);
	}
	return NULL;
}

static struct error *draft_again(struct output_file *file, int fd)
{
	AUTO_CLOSE int fresh = -1;

	TRY(open_draft(file, &fresh));
	return dup3(fresh, fd, O_CLOEXEC) < 0 ? destination_failure(file->place.path, errno) : NULL;
}

struct error *output_file_prepare(struct output_file *file, int fd)
{
	if (file->held)
		return draft_again(file, fd);
	if (!file->is_rewritten)
		return NULL;
	file->is_rewritten = false;
	if ((!file->rules.is_public && fchmod(fd, mode_to_keep(file)) != 0) ||
	    ftruncate(fd, 0) != 0)
		return destination_failure(file->place.path, errno);
	return NULL;
}

struct error *output_file_publish(struct output_file *file)
{
	const struct destination *place = &file->place;

	if (!file->draft)
		return NULL;

	AUTO_FREE char *old = string_format("%s.old", place->name);

	if (file->rules.keeps_old && file->former.st_mode &&
	    renameat(place->folder, place->name, place->folder, old) != 0 && errno != ENOENT)
		return error_remedy(
			error_errno(errno, "cannot keep %s as %s.old", place->path, place->path),
			"move it away, or choose another name with -o");
	if (renameat(place->folder, file->draft, place->folder, place->name) != 0)
		return destination_failure(place->path, errno);
	temporary_keep(file->litter);
	forget_draft(file);
	return NULL;
}

void output_file_close(struct output_file *file)
{
	temporary_remove(file->litter);
	if (file->held)
		close(file->held);
	free(file->draft);
	destination_close(&file->place);
	*file = (struct output_file){ 0 };
}
