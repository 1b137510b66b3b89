/*
 * phases: obeys lines of a letter and a number, and prints "done" after each.
 *   a N, b N  fault on N new pages, in phase_a or phase_b
 *   r N       fault on the same N pages as the last r, in phase_r, and give them up
 *   m N       N times, fill a megabyte from malloc and free it
 *   s MS      one fault in stalled_page, which a userfaultfd handler holds for that long
 */
#include "pages.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum { MOST_REUSED = 4096, BLOCK_BYTES = 1 << 20 };

WRITER(phase_a)
WRITER(phase_b)
WRITER(phase_r)
WRITER(phase_m)
READER(stalled_page)

static int uffd;
static _Atomic size_t stall_ms;

static void *serve_late(void *unused)
{
	for (struct uffd_msg message; read(uffd, &message, sizeof(message)) > 0;) {
		struct uffdio_zeropage zero = { .range = { message.arg.pagefault.address, PAGE } };

		usleep(stall_ms * 1000);
		MUST(ioctl(uffd, UFFDIO_ZEROPAGE, &zero) == 0);
	}
	return NULL;
}

static void stall(size_t ms)
{
	char *page = fresh_pages(1);
	struct uffdio_register range = { .range = { (unsigned long)page, PAGE },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	pthread_t handler;

	if (!uffd) {
		uffd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
		if (uffd < 0) /* Before Linux 5.11. */
			uffd = (int)syscall(SYS_userfaultfd, 0);
		MUST(ioctl(uffd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0);
		MUST(pthread_create(&handler, NULL, serve_late, NULL) == 0);
	}
	MUST(ioctl(uffd, UFFDIO_REGISTER, &range) == 0);
	stall_ms = ms;
	stalled_page(page, 1, PAGE);
}

KEEP_NAME void give_up(char *start, size_t pages)
{
	MUST(madvise(start, pages * PAGE, MADV_DONTNEED) == 0);
}

int main(void)
{
	char *reused = fresh_pages(MOST_REUSED);
	char line[32];

	MUST(puts("ready") >= 0 && fflush(stdout) == 0);
	while (fgets(line, sizeof(line), stdin)) {
		size_t count = strtoul(line + 1, NULL, 10);

		if (*line == 's') {
			stall(count);
		} else if (*line == 'r') {
			phase_r(reused, count, PAGE);
			give_up(reused, count);
		} else if (*line == 'm') {
			for (size_t i = 0; i < count; i++) {
				char *block = malloc(BLOCK_BYTES);

				phase_m(block, BLOCK_BYTES / PAGE, PAGE);
				free(block);
			}
		} else {
			char *start = fresh_pages(count);

			(*line == 'a' ? phase_a : phase_b)(start, count, PAGE);
			MUST(munmap(start, count * PAGE) == 0);
		}
		MUST(puts("done") >= 0 && fflush(stdout) == 0);
	}
	_exit(0);
}
