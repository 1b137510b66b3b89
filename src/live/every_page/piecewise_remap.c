#include "live/every_page/piecewise_remap.h"

#include "base/range.h"
#include "trace/notice.h"

#include <sys/mman.h>
#include <sys/syscall.h>

static bool failed(long result)
{
	return syscall_failed(&(struct syscall){ .result = result });
}

long piecewise_remap(struct remote *remote, const uint64_t *arguments)
{
	const unsigned long page = (unsigned long)sysconf(_SC_PAGESIZE);
	const unsigned long from = (unsigned long)arguments[0];
	const unsigned long old_size = (unsigned long)page_above(arguments[1], page);
	const unsigned long new_size = (unsigned long)page_above(arguments[2], page);
	const unsigned long flags = (unsigned long)arguments[3];
	/* The last page to be kept is the one that grows. */
	const unsigned long last = MIN(old_size, new_size) - page;
	long to = (long)arguments[4];

	if (!(flags & ~(unsigned long)MREMAP_MAYMOVE)) {
		long result = REMOTE_CALL(remote, SYS_mremap, from + last, page, new_size - last);

		if (!failed(result) || !flags)
			return failed(result) ? result : (long)from;
	}
	if (!(flags & MREMAP_FIXED))
		to = REMOTE_CALL(remote, CALL_MMAP, 0, new_size, PROT_NONE,
				 MAP_PRIVATE | MAP_ANONYMOUS, (unsigned long)-1);
	/* From the end, so that nothing has moved if there is no room to grow. */
	for (unsigned long end = last + page; end && !failed(to); end -= page) {
		unsigned long at = end - page;
		long result = REMOTE_CALL(remote, SYS_mremap, from + at, page,
					  at == last ? new_size - last : page, flags | MREMAP_FIXED,
					  (unsigned long)to + at);

		if (failed(result))
			return result;
	}
	if (old_size > new_size)
		REMOTE_CALL(remote, SYS_munmap, from + new_size, old_size - new_size);
	return to;
}
