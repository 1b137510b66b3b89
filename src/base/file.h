#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

#define RETRY_ON_EINTR(call)                              \
	({                                                \
		__typeof__(call) outcome_;                \
		do                                        \
			outcome_ = (call);                \
		while (outcome_ == -1 && errno == EINTR); \
		outcome_;                                 \
	})

/* Opens a regular file to read, or gives -1 and errno. A FIFO or device there is never opened. */
int file_open_regular(int folder, const char *path);
/* The same for an untrusted path. It refuses files such as /proc/kmsg, which a read uses up. */
int file_open_stored(int folder, const char *path);
/* That, for a descriptor opened with O_PATH, which stays the caller's. */
int file_reopen_stored(int path_fd);
/* Appends a whole regular file, or one in /proc or /sys, of at most `limit` bytes. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *contents);
/* Appends what is left of an open file; `name` is for messages. */
MUST_CHECK struct error *file_read_fd(int fd, const char *name, size_t limit,
				      struct buffer *contents);
/* Reads a setting from /proc or /sys. */
bool file_read_number(const char *path, int64_t *number);
/* Whether all `size` bytes at `offset` could be read. */
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
/* Reads a byte, for the page cache's sake. Without `may_wait`, one on disk gives -1 and EAGAIN. */
ssize_t file_touch(int fd, uint64_t offset, bool may_wait);
/* For the requests that musl's ioctl, which takes an int, has no room for. */
int file_ioctl(int fd, unsigned long request, void *argument);
MUST_CHECK struct error *file_write_all(int fd, const char *name, const void *bytes, size_t size);

/* A number for the write that is under way, new at each step of progress; else 0. For handlers. */
unsigned file_pending_write(void);
/* The mount that an open file is on, or 0 where /proc doesn't say. */
uint64_t file_mount_id(int fd);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* It owns its paths. */
typedef VECTOR(char *) path_list;

void path_list_free(path_list *paths);
