#include "format/recording/file.h"

#include "base/destination.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* A recording shows where a program's memory is, which defeats address randomisation. */
enum { PRIVATE_MODE = 0600 };

static struct error *keep_as_old(const struct destination *place)
{
	AUTO_FREE char *old = string_format("%s.old", place->name);
	const char *path = place->path;
	struct stat status;

	if (fstatat(place->folder, old, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
		return error_remedy(
			error_new("cannot keep %s as %s.old, which is not a regular file", path,
				  path),
			"move that away, or choose another name with -o");
	if (renameat(place->folder, place->name, place->folder, old) != 0)
		return error_remedy(error_errno(errno, "cannot keep %s as %s.old", path, path),
				    "move it away, or choose another name with -o");
	return NULL;
}

static struct error *create(struct recording_file *file, const struct input *input,
			    struct stream **stream)
{
	AUTO_DESTINATION place = { 0 };
	struct stat status;
	int fd;

	TRY(destination_find(file->path, &place));

	bool exists = fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0;

	if (exists && !S_ISREG(status.st_mode)) {
		TRY(input_check_spared(input, file->path));
		return stream_create(file->path, PRIVATE_MODE, stream);
	}
	TRY(exists ? keep_as_old(&place) : NULL);
	file->replaced = exists;
	TRY(destination_create(&place, PRIVATE_MODE, &fd));
	file->is_new = true;
	*stream = stream_over(fd, file->path);
	return NULL;
}

struct error *recording_file_create(struct recording_file *file, const char *path,
				    const struct input *input, struct stream **stream)
{
	*file = (struct recording_file){ .path = path };
	TRY(text_equal(path, "-") ? stream_create(path, PRIVATE_MODE, stream)
				  : create(file, input, stream));
	if ((*stream)->is_terminal)
		return error_remedy(
			error_new("will not write a recording to a terminal"),
			"pipe it on, as in: pgflt record -o - -- ls | pgflt report -i -");
	return NULL;
}

void recording_file_undo(const struct recording_file *file)
{
	AUTO_DESTINATION place = { 0 };
	struct error *error = destination_find(file->path, &place);

	if (!error && file->replaced) {
		AUTO_FREE char *old = string_format("%s.old", place.name);

		(void)renameat(place.folder, old, place.folder, place.name);
	} else if (!error && file->is_new) {
		(void)unlinkat(place.folder, place.name, 0);
	}
	error_free(error);
}
