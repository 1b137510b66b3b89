#include "linux/page_cache.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { WINDOW_PAGES = 4096, EVICTION_ATTEMPTS = 3, READ_IN_FLIGHT_US = 5000 };

static bool look(int fd, uint64_t offset, size_t size, unsigned char *cached)
{
	void *window = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, (off_t)offset);
	bool looked = window != MAP_FAILED && mincore(window, size, cached) == 0;

	if (window != MAP_FAILED)
		munmap(window, size);
	return looked;
}

bool page_cache_list(int fd, object_id object, struct file_log *log)
{
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	unsigned char cached[WINDOW_PAGES];
	struct stat status;

	if (fstat(fd, &status) != 0)
		return false;

	const uint64_t size = (uint64_t)status.st_size;
	const size_t first = log->reads.count;

	/* Unless this user owns the file or may write it, the kernel calls every page cached. */
	if (!look(fd, (size / page + WINDOW_PAGES) * page, (size_t)page, cached) || cached[0] & 1)
		return false;
	for (uint64_t at = 0; at < size; at += page) {
		size_t index = (size_t)(at / page % WINDOW_PAGES);

		if (!index && !look(fd, at, (size_t)MIN(size - at, WINDOW_PAGES * page), cached))
			return false;
		if (!(cached[index] & 1))
			continue;
		if (log->reads.count == first || log->reads.items[log->reads.count - 1].end != at)
			VECTOR_PUSH(&log->reads, (struct disk_read){ at, at, object });
		log->reads.items[log->reads.count - 1].end = MIN(at + page, size);
	}
	return true;
}

bool page_cache_has_start(int fd)
{
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	if (file_touch(fd, 0, false) == 1)
		return true;
	/* Asking may have started a read, which must end before it can be undone. */
	if (errno == EAGAIN && file_touch(fd, 0, true) == 1)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return false;
}

static enum eviction outcome(int fd)
{
	CLEANUP(file_log_free) struct file_log log = { 0 };

	if (page_cache_list(fd, 0, &log))
		return log.reads.count ? EVICTION_IN_USE : EVICTED;
	return page_cache_has_start(fd) ? EVICTION_IN_USE : EVICTION_UNVERIFIED;
}

enum eviction page_cache_evict(int fd)
{
	struct statfs system = { 0 };

	fstatfs(fd, &system);
	if ((uint32_t)system.f_type == TMPFS_MAGIC || (uint32_t)system.f_type == RAMFS_MAGIC)
		return EVICTION_NO_DISK;
	/* Pages that are still being read are passed over, so one attempt may not be enough. */
	for (int attempt = 0; attempt < EVICTION_ATTEMPTS; attempt++) {
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

		enum eviction eviction = outcome(fd);

		/* Where nothing can be seen, any page may have needed the flush. */
		if (eviction == EVICTED || (eviction == EVICTION_UNVERIFIED && attempt))
			return eviction;
		/* Those of a file that was just written stay until they are on the disk. */
		if (!attempt)
			fdatasync(fd);
		else if (attempt + 1 < EVICTION_ATTEMPTS)
			usleep(READ_IN_FLIGHT_US);
	}
	return (uint32_t)system.f_type == OVERLAYFS_SUPER_MAGIC ? EVICTION_HELD_BELOW
								: EVICTION_IN_USE;
}
