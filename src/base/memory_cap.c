#include "base/memory_cap.h"

#include "base/memory.h"
#include "base/reader.h"
#include "base/units.h"

#include <fcntl.h>

#define MEASURE_EVERY (8 * MIB)

static _Thread_local struct memory_cap *current;

void memory_cap_enter(struct memory_cap *cap, uint64_t bytes)
{
	*cap = (struct memory_cap){ .bytes = bytes, .outer = current };
	current = cap;
}

void memory_cap_leave(const struct memory_cap *cap)
{
	if (current == cap)
		current = cap->outer;
}

/* Resident anonymous memory, or 0 without /proc. It must not allocate. */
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
	uint64_t limit = current ? current->bytes : 0;

	if (!limit || (wanted < MEASURE_EVERY && (current->unmeasured += wanted) < MEASURE_EVERY))
		return true;
	current->unmeasured = 0;
	if (wanted <= limit && bytes_in_use() <= limit - wanted)
		return true;
	current->was_reached = true;
	return false;
}

uint64_t memory_cap_reached(void)
{
	return current && current->was_reached ? current->bytes : 0;
}
