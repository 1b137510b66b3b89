#include "base/memory_cap.h"

#include "base/memory.h"
#include "base/reader.h"
#include "base/units.h"

#include <fcntl.h>

#define MEASURE_EVERY (8 * MIB)

/* A baseline is read while the draining thread allocates. */
static _Atomic uint64_t cap;
static _Atomic bool was_reached;

void memory_cap_set(uint64_t bytes)
{
	cap = bytes;
}

/* Resident and not a file's, or 0 without /proc. It must not allocate. */
static uint64_t bytes_in_use(void)
{
	AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	char text[128];
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text));
	struct reader pages = reader_over(text, (size_t)MAX(size, 0));

	reader_until(&pages, ' ');

	uint64_t resident = reader_digits(&pages, 10);

	reader_accept(&pages, ' ');

	uint64_t shared = reader_digits(&pages, 10);

	return (resident - MIN(resident, shared)) * (uint64_t)getpagesize();
}

bool memory_cap_allows(size_t wanted)
{
	static _Thread_local uint64_t unmeasured;
	uint64_t limit = cap;

	if (!limit || (wanted < MEASURE_EVERY && (unmeasured += wanted) < MEASURE_EVERY))
		return true;
	unmeasured = 0;
	if (wanted <= limit && bytes_in_use() <= limit - wanted)
		return true;
	was_reached = true;
	return false;
}

uint64_t memory_cap_reached(void)
{
	return was_reached ? cap : 0;
}
