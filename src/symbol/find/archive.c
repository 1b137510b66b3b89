#include "symbol/find/archive.h"

#include "base/file.h"
#include "symbol/elf/layout.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#define MAX_BYTES_BEFORE_CODE (256 * MIB)

enum { PAGE = 4096, STEP = 256 * 1024 };

/* Reads past the page cache where it can, so that the program's major faults stay major. */
struct quiet_reader {
	int fd;
	void *room;
};

static struct quiet_reader quiet_open(int fd)
{
	struct quiet_reader reader = { file_reopen_stored(fd), aligned_alloc(PAGE, STEP) };

	fcntl(reader.fd, F_SETFL, O_DIRECT);
	return reader;
}

static size_t quiet_read(const struct quiet_reader *reader, uint64_t offset)
{
	ssize_t size = reader->room ? pread(reader->fd, reader->room, STEP, (off_t)offset) : 0;

	if (size < 0 && errno == EINVAL && fcntl(reader->fd, F_SETFL, 0) == 0)
		size = pread(reader->fd, reader->room, STEP, (off_t)offset);
	return (size_t)MAX(size, 0);
}

static void quiet_close(struct quiet_reader *reader)
{
	cleanup_close(&reader->fd);
	free(reader->room);
}

static bool has_segment_at(int fd, uint64_t start, uint64_t offset)
{
	CLEANUP(layout_free) struct layout layout = { 0 };

	return layout_read_at(fd, start, &layout) && layout_maps(&layout, offset);
}

/* No list of the archive's is read, so its format doesn't matter. */
struct range archive_find_member(int fd, uint64_t offset)
{
	CLEANUP(quiet_close) struct quiet_reader reader = quiet_open(fd);
	uint64_t block = UINT64_MAX;
	size_t size = 0;

	for (uint64_t start = offset / PAGE * PAGE;
	     start && offset - start <= MAX_BYTES_BEFORE_CODE; start -= PAGE) {
		if (start < block) {
			block = start / STEP * STEP;
			size = quiet_read(&reader, block);
		}
		if (start - block + SELFMAG <= size &&
		    memcmp((char *)reader.room + (start - block), ELFMAG, SELFMAG) == 0 &&
		    has_segment_at(fd, start, offset))
			return (struct range){ start, layout_file_end(fd, start) };
	}
	return (struct range){ 0 };
}

int archive_copy_member(int fd, uint64_t start)
{
	uint64_t size = layout_file_end(fd, start) - start;

	if (size > MAX_MEMBER_BYTES) {
		errno = EFBIG;
		return -1;
	}

	CLEANUP(quiet_close) struct quiet_reader reader = quiet_open(fd);
	AUTO_CLOSE int copy = memfd_create("member", MFD_CLOEXEC);

	for (uint64_t done = 0; done < size; done += STEP) {
		size_t step = (size_t)MIN(size - done, STEP);

		if (quiet_read(&reader, start + done) < step ||
		    write(copy, reader.room, step) != (ssize_t)step) {
			errno = EIO;
			return -1;
		}
	}
	return take_fd(&copy);
}
