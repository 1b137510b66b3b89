#include "symbol/source_file.h"

#include "base/file.h"
#include "symbol/names_state.h"

#include <unistd.h>

static const size_t MAX_SOURCE_BYTES = 16 * MIB;

/* Any path can be put in a binary, so it must not show what the binary's owner couldn't read. */
static bool is_open_to(const struct stat *source, uid_t owner)
{
	return source->st_mode & S_IROTH || source->st_uid == owner || owner == 0 ||
	       owner == geteuid();
}

struct error *source_file_read(struct names *names, object_id object, const char *path,
			       struct buffer *text)
{
	AUTO_CLOSE int binary_fd = names_open_file(names, object);
	struct stat binary, source;

	if (path[0] != '/')
		return error_new("the binary doesn't say which folder %s is in", path);
	if (binary_fd < 0 || fstat(binary_fd, &binary) != 0)
		return error_new("the binary that ran isn't here, so %s may have changed since",
				 path);

	AUTO_CLOSE int fd = roots_open(&names->finder.pool.roots,
				       names_binary(names, object)->found.root, path);

	if (fd < 0 || fstat(fd, &source) != 0)
		return error_errno(errno, "cannot read %s", path);
	if (!is_open_to(&source, binary.st_uid))
		return error_new("%s is private, and the binary is another user's", path);
	if (timespec_ns(source.st_mtim) > timespec_ns(binary.st_mtim))
		return error_new("%s is newer than the binary", path);
	return file_read_fd(fd, path, MAX_SOURCE_BYTES, text);
}
