/* Probes of memory whose allocation is known. Each prints the answer that it expects. */
#pragma once
#undef _GNU_SOURCE
#include "pages.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

KEEP_NAME void probe(volatile char *byte)
{
	*byte = 1;
}

#ifdef __cplusplus
}
#endif

/* Faults once on the page. The owner is "-" where there must be none. */
static inline void expect_at(char *page, const char *owner, size_t size)
{
	char line[128];
	int length = snprintf(line, sizeof(line), "%ld %p %s %zu\n", syscall(SYS_gettid),
			      (void *)page, owner, size);

	MUST(madvise(page, PAGE, MADV_DONTNEED) == 0);
	probe(page);
	MUST(write(STDOUT_FILENO, line, (size_t)length) == length);
}

/* A whole page of a block of three or more, which holds nothing of the allocator's. */
static inline char *page_in(const void *block)
{
	return (char *)(((uintptr_t)block + 64 + PAGE) & -(uintptr_t)PAGE);
}

static inline void expect(void *block, const char *owner, size_t size)
{
	MUST(block && block != MAP_FAILED);
	expect_at(page_in(block), owner, size);
}

/* Defines by_NAME, which makes the call, and not as its last step. */
#define OWNER(name, call)                                 \
	KEEP_NAME void *by_##name(void *old, size_t size) \
	{                                                 \
		void *volatile block = (void *)(call);    \
                                                          \
		return block;                             \
	}

static inline void without_huge_pages(void)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}
