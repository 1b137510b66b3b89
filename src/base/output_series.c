#include "base/output_series.h"

#include "base/file.h"
#include "base/temporary.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/syscall.h>

enum { PRIVATE_MODE = 0600, MAX_NAME_TRIES = 10000, STAMP_LENGTH = 17, STAMPS_PER_S = 100 };
enum { NO_REPLACE = 1 }; /* RENAME_NOREPLACE, which musl lacks. */

struct error *output_series_open(struct output_series *series, const char *path,
				 const struct owner *owner, uint64_t most_files)
{
	const struct destination *place = &series->place;
	struct stat found;

	*series = (struct output_series){ .owner = owner, .most_files = most_files };
	TRY(destination_approach(path, &series->place));
	if (text_equal(path, "-") || text_equal(path, "/dev/stdout") ||
	    (fstatat(place->folder, place->name, &found, 0) == 0 && !S_ISREG(found.st_mode)))
		return error_remedy(error_new("cannot make a series of files of %s",
					      text_equal(path, "-") ? "standard output" : path),
				    "give -o a file's name, which each will have before its time");
	if (strlen(place->name) + STAMP_LENGTH > NAME_MAX)
		return destination_failure(path, ENAMETOOLONG);
	return NULL;
}

static void let_go(struct output_series *series)
{
	temporary_keep(series->litter);
	free(series->open_name);
	series->litter = NULL;
	series->open_name = NULL;
}

void output_series_close(struct output_series *series)
{
	let_go(series);
	VECTOR_EACH(file, &series->made)
		free(file->name);
	VECTOR_FREE(&series->made);
	destination_close(&series->place);
}

static char *path_of(const struct output_series *series, const char *name)
{
	const char *path = series->place.path;

	return string_format("%.*s%s", (int)(strlen(path) - strlen(series->place.name)), path,
			     name);
}

struct error *output_series_begin(struct output_series *series, bool is_draft,
				  struct stream **stream)
{
	const struct destination *place = &series->place;
	int fd = -1, errnum = EEXIST;

	for (int i = 0; errnum == EEXIST && i < MAX_NAME_TRIES; i++) {
		let_go(series);
		series->open_name = is_draft ? string_format(".pgflt-%d-%d", getpid(), i)
				    : i	     ? string_format("%s-%d", place->name, i)
					     : string_copy(place->name);
		fd = openat(place->folder, series->open_name,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
		errnum = fd < 0 ? errno : 0;
	}
	if (errnum)
		return destination_failure(place->path, errnum);
	if (is_draft)
		series->litter = temporary_add(place->folder, series->open_name);
	/* Other outputs keep away from a locked file. A file system may refuse either of these. */
	(void)flock(fd, LOCK_EX | LOCK_NB);
	if (series->owner)
		(void)!fchown(fd, series->owner->uid, series->owner->gid);

	AUTO_FREE char *path = path_of(series, is_draft ? place->name : series->open_name);

	*stream = stream_over(fd, path);
	return NULL;
}

/* A new file may get a deleted one's inode, so the rest must match too. */
static bool is_at(const struct output_series *series, const char *name, const struct stat *made)
{
	struct stat found;

	return fstatat(series->place.folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
	       file_is_same(&found, made) && found.st_size == made->st_size &&
	       timespec_ns(found.st_mtim) == timespec_ns(made->st_mtim);
}

void output_series_discard(struct output_series *series, const struct stream *stream)
{
	struct stat status;

	if (fstat(stream->fd, &status) == 0 && is_at(series, series->open_name, &status))
		unlinkat(series->place.folder, series->open_name, 0);
	let_go(series);
}

/* Gives 0 or an errno. Some file systems, such as NFS, can do it only by a link. */
static int rename_to_new(int folder, const char *from, const char *to)
{
	if (syscall(SYS_renameat2, folder, from, folder, to, NO_REPLACE) == 0)
		return 0;
	if (errno == EEXIST || linkat(folder, from, folder, to, 0) != 0)
		return errno;
	unlinkat(folder, from, 0);
	return 0;
}

/* A name that is taken moves the stamp on, so that names still sort in the order of their files. */
static char *next_name(struct output_series *series)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / (NS_PER_S / STAMPS_PER_S);
	uint64_t stamp = series->latest_stamp = MAX(now, series->latest_stamp + 1);
	time_t seconds = (time_t)(stamp / STAMPS_PER_S);
	struct tm local = { 0 };
	char text[STAMP_LENGTH] = "";

	localtime_r(&seconds, &local);
	strftime(text, sizeof(text), "%Y%m%d%H%M%S", &local);
	return string_format("%s.%s%02u", series->place.name, text,
			     (unsigned)(stamp % STAMPS_PER_S));
}

static void note_made(struct output_series *series, const char *name, const struct stat *status)
{
	VECTOR_PUSH(&series->made, (struct made_file){ string_copy(name), *status });
	if (series->made.count <= series->most_files)
		return;

	struct made_file *oldest = series->made.items;

	if (is_at(series, oldest->name, &oldest->status))
		unlinkat(series->place.folder, oldest->name, 0);
	free(oldest->name);
	memmove(oldest, oldest + 1, --series->made.count * sizeof(*oldest));
}

struct error *output_series_publish(struct output_series *series, const struct stream *stream,
				    char **path)
{
	AUTO_FREE char *name = NULL;
	struct stat status;
	int errnum = EEXIST;

	if (fstat(stream->fd, &status) != 0 || !is_at(series, series->open_name, &status))
		return error_new("%s was moved or removed while it was written", stream->name);
	for (int i = 0; errnum == EEXIST && i < MAX_NAME_TRIES; i++) {
		free(name);
		name = next_name(series);
		errnum = rename_to_new(series->place.folder, series->open_name, name);
	}
	if (errnum)
		return error_errno(errnum, "cannot rename %s to %s", stream->name, name);
	let_go(series);
	*path = path_of(series, name);
	if (series->most_files)
		note_made(series, name, &status);
	return NULL;
}
