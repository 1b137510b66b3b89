#include "format/recording_file.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* A recording shows where a program's memory is, which defeats address randomisation. */
enum { PRIVATE_MODE = 0600 };

static struct error *keep_as_old(const char *path)
{
	AUTO_FREE char *old = string_format("%s.old", path);
	struct stat status;

	if (lstat(old, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
		return error_remedy(
			error_new("cannot keep %s as %s, which is not a regular file", path, old),
			"move that away, or choose another name with -o");
	if (rename(path, old) != 0)
		return error_remedy(error_errno(errno, "cannot keep %s as %s", path, old),
				    "move it away, or choose another name with -o");
	return NULL;
}

static bool leads_to(const char *path, const struct input *input)
{
	struct stat target, source;

	return input && stat(path, &target) == 0 && fstat(input->fd, &source) == 0 &&
	       S_ISREG(target.st_mode) && target.st_dev == source.st_dev &&
	       target.st_ino == source.st_ino;
}

static struct error *make_way(struct recording_file *file, const struct input *input)
{
	struct stat status;

	if (lstat(file->path, &status) != 0) {
		file->is_new = true;
	} else if (S_ISREG(status.st_mode)) {
		TRY(keep_as_old(file->path));
		file->is_new = file->replaced = true;
	} else if (S_ISFIFO(status.st_mode) && status.st_uid != geteuid() && status.st_uid != 0) {
		return error_remedy(
			error_new("will not write to %s: it is another user's FIFO", file->path),
			"remove it, choose another name with -o, or redirect -o - to it");
	} else if (leads_to(file->path, input)) {
		return error_remedy(error_new("%s is a link to the input", file->path),
				    "choose another name with -o");
	}
	return NULL;
}

struct error *recording_file_create(struct recording_file *file, const char *path,
				    const struct input *input, struct stream **stream)
{
	*file = (struct recording_file){ .path = path };
	if (!text_equal(path, "-"))
		TRY(make_way(file, input));
	TRY((file->is_new ? stream_create_new : stream_create)(path, PRIVATE_MODE, stream));
	if ((*stream)->is_terminal)
		return error_remedy(
			error_new("will not write a recording to a terminal"),
			"pipe it on, as in: pgflt record -o - -- ls | pgflt report -i -");
	return NULL;
}

void recording_file_undo(const struct recording_file *file)
{
	AUTO_FREE char *old = string_format("%s.old", file->path);

	if (file->replaced)
		(void)rename(old, file->path);
	else if (file->is_new)
		(void)unlink(file->path);
}
