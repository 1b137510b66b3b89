#include "cmd/prefetch/list.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/elf/layout.h"
#include "symbol/find/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* The kernel cuts a longer request short, at the disk's read-ahead size. */
enum { REQUEST_BYTES = 128 * 1024, FILES_AT_ONCE = 128 };

/* Archives and some file systems keep only whole seconds. */
static bool is_same_time(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns == b_ns ||
	       (a_ns / NS_PER_S == b_ns / NS_PER_S && !(a_ns % NS_PER_S && b_ns % NS_PER_S));
}

static bool is_unchanged(const struct prefetch_file *file, int fd, const struct stat *status)
{
	if (file->size != UNMEASURED && file->size != (uint64_t)status->st_size)
		return false;
	if (file->build_id.size) {
		struct build_id id = layout_read_build_id(fd);

		return build_id_equal(&id, &file->build_id);
	}
	if (file->modified_ns)
		return is_same_time(file->modified_ns, timespec_ns(status->st_mtim));
	return !file->identity.inode || file_has_identity(fd, &file->identity);
}

static int open_if_unchanged(struct prefetch_file *file, struct remarks *remarks)
{
	AUTO_CLOSE int fd = file_open_stored(AT_FDCWD, file->path);
	const char *reason = errno == ENOENT   ? "it has gone"
			     : errno == EINVAL ? "it is not a regular file"
					       : strerror(errno);
	AUTO_BUFFER path = { 0 };
	struct stat status;

	if (fd >= 0) {
		/* Otherwise each read would bring in its neighbours too. */
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
		reason = "it has changed";
		if (fstat(fd, &status) == 0 && is_unchanged(file, fd, &status)) {
			file->size = (uint64_t)status.st_size;
			prefetch_file_merge(file, 0);
			return take_fd(&fd);
		}
	}
	text_printable(&path, file->path);
	remark(remarks, REMARK_NOTE, "skipped %s: %s", buffer_string(&path), reason);
	file->ranges.count = 0;
	return -1;
}

/* With no `scratch`, only asks for the ranges. */
static void read_ranges(const struct prefetch_file *file, int fd, char *scratch)
{
	VECTOR_EACH(range, &file->ranges) {
		for (uint64_t at = range->start; at < range->end; at += REQUEST_BYTES) {
			size_t size = (size_t)MIN(range->end - at, REQUEST_BYTES);

			if (!scratch)
				posix_fadvise(fd, (off_t)at, (off_t)size, POSIX_FADV_WILLNEED);
			else if (!file_read_at(fd, at, scratch, size))
				return;
		}
	}
}

void prefetcher_run(struct prefetch_list *list, struct remarks *remarks)
{
	AUTO_FREE char *scratch = memory_resize(NULL, REQUEST_BYTES, 1);
	int fds[FILES_AT_ONCE];

	for (size_t first = 0; first < list->files.count; first += FILES_AT_ONCE) {
		struct prefetch_file *files = &list->files.items[first];
		size_t count = MIN(list->files.count - first, FILES_AT_ONCE);

		/* Checking reads a header, which would wait behind every request made before it. */
		for (size_t i = 0; i < count; i++)
			fds[i] = open_if_unchanged(&files[i], remarks);
		for (size_t i = 0; i < count; i++)
			read_ranges(&files[i], fds[i], NULL);
		for (size_t i = 0; i < count; i++) {
			read_ranges(&files[i], fds[i], scratch);
			cleanup_close(&fds[i]);
		}
	}
}
