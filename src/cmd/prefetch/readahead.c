#include "cmd/prefetch/readahead.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/elf/layout.h"
#include "symbol/find/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
	/* The kernel cuts a longer request short, at the disk's read-ahead size. */
	REQUEST_BYTES = 128 * KIB,
	/* Read-ahead begins with single pages, and within this far has folios of at least that. */
	GROWTH_BYTES = 2 * MIB,
	GROWN_FOLIO_BYTES = 64 * KIB,
	READAHEAD_LEAD_BYTES = 512 * KIB,
	LONG_RANGE_BYTES = 3 * MIB,
	FILES_AT_ONCE = 128,
	MAX_NAMED = 100,
	MAX_REMEMBERED = 65536,
};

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

static int open_to_read(const char *path)
{
	int fd = file_open_stored(AT_FDCWD, path);

	/* Otherwise each read would bring in its neighbours too. */
	if (fd >= 0)
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	return fd;
}

static void skip(struct prefetcher *prefetcher, const char *path, const char *reason)
{
	AUTO_BUFFER shown = { 0 };

	if (prefetcher->skipped++ >= MAX_NAMED)
		return;
	text_printable(&shown, path);
	remark(&prefetcher->skips, REMARK_NOTE, "skipped %s: %s", buffer_string(&shown), reason);
}

/* Gives 1 + the index of the file, or SIZE_MAX if it is skipped. */
static size_t check_entry(struct prefetcher *prefetcher, const struct prefetch_file *file)
{
	AUTO_CLOSE int fd = open_to_read(file->path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !is_unchanged(file, fd, &status)) {
		skip(prefetcher, file->path,
		     fd >= 0	       ? "it has changed"
		     : errno == ENOENT ? "it has gone"
		     : errno == EINVAL ? "it is not a regular file"
				       : strerror(errno));
		return SIZE_MAX;
	}

	uint64_t key = file_key(fd), size = (uint64_t)status.st_size;

	if (!map_get(&prefetcher->by_key, key)) {
		VECTOR_PUSH(&prefetcher->files,
			    (struct wanted_file){ string_copy(file->path), size });
		map_set(&prefetcher->by_key, key, prefetcher->files.count);
	}
	return (size_t)map_get(&prefetcher->by_key, key);
}

static uint64_t hash_of_entry(const struct prefetch_file *file)
{
	const uint64_t parts[] = { hash_bytes(file->path, strlen(file->path)),
				   hash_bytes(file->build_id.bytes, file->build_id.size),
				   file->size, file->modified_ns, file->identity.inode };

	return hash_bytes(parts, sizeof(parts));
}

void prefetcher_add(struct prefetcher *prefetcher, const struct prefetch_file *file)
{
	uint64_t hash = hash_of_entry(file);
	size_t number =
		(size_t)map_get(&prefetcher->by_entry, hash) ?: check_entry(prefetcher, file);

	if (prefetcher->by_entry.count == MAX_REMEMBERED)
		map_free(&prefetcher->by_entry);
	map_set(&prefetcher->by_entry, hash, number);
	if (number == SIZE_MAX)
		return;
	VECTOR_EACH(range, &file->ranges)
		ranges_add(&prefetcher->files.items[number - 1].ranges, *range);
}

static bool is_long(const struct byte_range *range)
{
	return range->end - range->start >= LONG_RANGE_BYTES;
}

/* Reads just these pages, without waiting, but as folios of one page each. */
static void request(int fd, const struct byte_range *range)
{
	for (uint64_t at = range->start; at < range->end; at += REQUEST_BYTES)
		posix_fadvise(fd, (off_t)at, (off_t)MIN(range->end - at, REQUEST_BYTES),
			      POSIX_FADV_WILLNEED);
}

/*
 * Only the kernel's read-ahead makes the folios that a program would have got. Reads drive it on as
 * each meets the folio that it marked. They wait only where they must, as on overlayfs.
 */
static void drive_readahead(int fd, uint64_t start, uint64_t end)
{
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	bool may_wait = false;

	posix_fadvise(fd, 0, 0, POSIX_FADV_NORMAL);
	for (uint64_t at = start; at < end;) {
		if (file_touch(fd, at, may_wait) >= 0 || errno == EAGAIN)
			at += at - start < GROWTH_BYTES ? page : GROWN_FOLIO_BYTES;
		else if (!may_wait)
			may_wait = true;
		else
			break;
	}
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
}

/* Folios of one page take twice as long to read, and a fault maps only 16 of them. */
static void request_long(const struct wanted_file *file, int fd, const struct byte_range *range)
{
	/* Read-ahead runs on past where it is driven to. */
	uint64_t end = range->end - (range->end < file->size ? READAHEAD_LEAD_BYTES : 0);

	drive_readahead(fd, range->start, end);
	request(fd, range);
}

/* With no `scratch` it reads only each request's last byte, which spares copying the rest. */
static void await(int fd, const struct byte_range *range, char *scratch)
{
	for (uint64_t at = range->start; at < range->end; at += REQUEST_BYTES) {
		size_t size = (size_t)MIN(range->end - at, REQUEST_BYTES);
		char byte;

		if (scratch ? !file_read_at(fd, at, scratch, size)
			    : !file_read_at(fd, at + size - 1, &byte, 1))
			return;
	}
}

static void read_files(struct wanted_file *files, size_t count, bool waits_for_all)
{
	AUTO_FREE char *scratch = waits_for_all ? memory_resize(NULL, REQUEST_BYTES, 1) : NULL;
	const uint64_t within_a_page = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
	int fds[FILES_AT_ONCE];

	for (size_t i = 0; i < count; i++) {
		fds[i] = open_to_read(files[i].path);
		ranges_merge(&files[i].ranges, fds[i] < 0 ? 0 : files[i].size, within_a_page);
		VECTOR_EACH(range, &files[i].ranges)
			if (!is_long(range))
				request(fds[i], range);
	}
	/* These go last, so that the command can start while they arrive. */
	for (size_t i = 0; i < count; i++)
		VECTOR_EACH(range, &files[i].ranges)
			if (is_long(range))
				request_long(&files[i], fds[i], range);
	for (size_t i = 0; i < count; i++) {
		VECTOR_EACH(range, &files[i].ranges)
			if (waits_for_all || !is_long(range))
				await(fds[i], range, scratch);
		cleanup_close(&fds[i]);
	}
}

void prefetcher_run(struct prefetcher *prefetcher, bool waits_for_all)
{
	const size_t count = prefetcher->files.count;

	for (string_id id = 1; id < prefetcher->skips.said.texts.count; id++)
		remark(prefetcher->remarks, REMARK_NOTE, "%s",
		       strings_get(&prefetcher->skips.said, id));
	if (prefetcher->skipped > MAX_NAMED)
		remark(prefetcher->remarks, REMARK_NOTE, "skipped %s more",
		       show_count(prefetcher->skipped - MAX_NAMED).text);
	for (size_t first = 0; first < count; first += FILES_AT_ONCE)
		read_files(&prefetcher->files.items[first], MIN(count - first, FILES_AT_ONCE),
			   waits_for_all);
}

void prefetcher_free(struct prefetcher *prefetcher)
{
	VECTOR_EACH(file, &prefetcher->files) {
		free(file->path);
		VECTOR_FREE(&file->ranges);
	}
	VECTOR_FREE(&prefetcher->files);
	map_free(&prefetcher->by_key);
	map_free(&prefetcher->by_entry);
	remarks_free(&prefetcher->skips);
}
