#include "linux/tracefs.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define MOUNT_POINT "/sys/kernel/tracing"
#define MAX_TRACEFS_FILE (16 * MIB)

/* Linux 5.2 can make a mount that is attached nowhere. */
static int mount_detached(void)
{
#ifdef SYS_fsopen
	enum { CLOSE_ON_EXEC = 1, CREATE = 6 };
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", CLOSE_ON_EXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, CREATE, NULL, NULL, 0) != 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, CLOSE_ON_EXEC, 0);
#else
	errno = ENOSYS;
	return -1;
#endif
}

/* Before that, mount it from a thread with a private mount namespace, which ends with it. */
static void *mount_in_thread(void *result)
{
	int fd = -1;

	if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	    mount("tracefs", MOUNT_POINT, "tracefs", 0, NULL) == 0)
		fd = open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	*(int *)result = fd < 0 ? -errno : fd;
	return NULL;
}

bool tracefs_is_mounted(void)
{
	struct statfs filesystem;

	return statfs(MOUNT_POINT, &filesystem) == 0 && filesystem.f_type == TRACEFS_MAGIC;
}

int tracefs_open(void)
{
	pthread_t thread;

	if (tracefs_is_mounted())
		return open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);

	int fd = mount_detached();

	if (fd >= 0 || errno != ENOSYS)
		return fd;
	errno = pthread_create(&thread, NULL, mount_in_thread, &fd);
	if (errno)
		return -1;
	pthread_join(thread, NULL);
	errno = fd < 0 ? -fd : 0;
	return MAX(fd, -1);
}

struct error *tracefs_read(int folder, const char *path, struct buffer *contents)
{
	AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(errno, "cannot read %s in tracefs", path)
		      : file_read_fd(fd, path, MAX_TRACEFS_FILE, contents);
}

struct error *tracefs_write(int folder, const char *path, const char *text)
{
	/* Truncating is what empties a list. */
	AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return fd < 0 ? error_errno(errno, "cannot write %s in tracefs", path)
		      : file_write_all(fd, path, text, strlen(text));
}

bool tracefs_has(int folder, const char *path)
{
	return faccessat(folder, path, F_OK, 0) == 0;
}
