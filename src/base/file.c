#include "base/file.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

static bool is_regular(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return false;
	errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
	return S_ISREG(status.st_mode);
}

static bool is_stored(int fd)
{
	static const uint32_t kernels[] = { PROC_SUPER_MAGIC,	SYSFS_MAGIC,
					    TRACEFS_MAGIC,	DEBUGFS_MAGIC,
					    SECURITYFS_MAGIC,	CGROUP_SUPER_MAGIC,
					    CGROUP2_SUPER_MAGIC };
	struct statfs system = { 0 };

	fstatfs(fd, &system);
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		if ((uint32_t)system.f_type == kernels[i]) {
			errno = EINVAL;
			return false;
		}
	}
	return is_regular(fd);
}

static int reopen_if(bool (*is_wanted)(int fd), int path_fd)
{
	char link[40];

	if (!is_wanted(path_fd))
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK, because a lease on a regular file can hold up an open too. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_if(bool (*is_wanted)(int fd), int folder, const char *path)
{
	AUTO_CLOSE int path_fd = openat(folder, path, O_PATH | O_CLOEXEC);

	if (path_fd < 0)
		return -1;

	int fd = reopen_if(is_wanted, path_fd);

	if (fd >= 0 || errno != ENOENT)
		return fd;

	/* There is no /proc to reopen through. */
	AUTO_CLOSE int direct = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return direct >= 0 && is_wanted(direct) ? take_fd(&direct) : -1;
}

int file_open_regular(int folder, const char *path)
{
	return open_if(is_regular, folder, path);
}

int file_open_stored(int folder, const char *path)
{
	return open_if(is_stored, folder, path);
}

int file_reopen_stored(int path_fd)
{
	return reopen_if(is_stored, path_fd);
}

struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *contents)
{
	for (size_t total = 0;;) {
		size_t step = MAX(total, 4096);
		ssize_t size = read(fd, buffer_room(contents, step), step);

		if (size == 0)
			return NULL;
		if (size < 0 && errno == EINTR)
			continue;
		if (size < 0)
			return error_errno(errno, "cannot read %s", name);
		contents->size += (size_t)size;
		total += (size_t)size;
		if (total > limit)
			return error_new("%s is larger than the limit of %s", name,
					 show_size(limit).text);
	}
}

struct error *file_read(const char *path, size_t limit, struct buffer *contents)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path);

	if (fd < 0 && errno == EINVAL)
		return error_new("cannot read %s: it is not a regular file", path);
	if (fd < 0)
		return error_errno(errno, "cannot read %s", path);
	return file_read_fd(fd, path, limit, contents);
}

bool file_read_number(const char *path, int64_t *number)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[32] = "";
	char *end;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return false;
	*number = strtoll(text, &end, 10);
	return end != text;
}

bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		if (offset > (uint64_t)INT64_MAX - size)
			return false;

		ssize_t step = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (step == 0 || (step < 0 && errno != EINTR))
			return false;
		done += (size_t)MAX(step, 0);
	}
	return true;
}

static atomic_uint writes, pending_write;

unsigned file_pending_write(void)
{
	return pending_write;
}

/* musl has no preadv2 before 1.2.5. The kernel takes the offset as two words. */
ssize_t file_touch(int fd, uint64_t offset, bool may_wait)
{
	char byte;

	return syscall(SYS_preadv2, fd, &(struct iovec){ &byte, 1 }, 1UL, (unsigned long)offset,
		       (unsigned long)(offset >> 32), may_wait ? 0 : RWF_NOWAIT);
}

int file_ioctl(int fd, unsigned long request, void *argument)
{
	return (int)syscall(SYS_ioctl, fd, request, argument);
}

struct error *file_write_all(int fd, const char *name, const void *bytes, size_t size)
{
	int errnum = 0;

	for (size_t done = 0, counted = SIZE_MAX; done < size && !errnum;) {
		if (counted != done)
			pending_write = ++writes ?: ++writes;
		counted = done;

		ssize_t step = write(fd, (const char *)bytes + done, size - done);

		if (step >= 0)
			done += (size_t)step;
		/* The traced program may make a shared pipe non-blocking. */
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			errnum = errno;
	}
	pending_write = 0;
	return errnum ? error_errno(errnum, "cannot write to %s", name) : NULL;
}

void path_list_free(path_list *paths)
{
	VECTOR_EACH(path, paths)
		free(*path);
	VECTOR_FREE(paths);
}

uint64_t file_mount_id(int fd)
{
	AUTO_FREE char *path = string_format("/proc/self/fdinfo/%d", fd);
	AUTO_BUFFER text = { 0 };

	error_free(file_read(path, 4096, &text));

	const char *line = strstr(buffer_string(&text), "mnt_id:");

	return line ? strtoull(line + strlen("mnt_id:"), NULL, 10) : 0;
}
