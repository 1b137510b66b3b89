#include "base/kernel_release.h"

#include "base/reader.h"

#include <limits.h>

bool kernel_is_before(const char *release, unsigned major, unsigned minor)
{
	struct reader text = reader_over(release, release ? strlen(release) : 0);
	uint64_t its_major = reader_digits(&text, 10);

	reader_accept(&text, '.');

	uint64_t its_minor = reader_digits(&text, 10);

	return !text.failed && (its_major < major || (its_major == major && its_minor < minor));
}

bool kernel_is_from(const char *release, unsigned major, unsigned minor)
{
	return kernel_is_before(release, UINT_MAX, 0) && !kernel_is_before(release, major, minor);
}
