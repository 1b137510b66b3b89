/* kinds: every kind of fault, each in a function of its own. Needs a disk-backed working folder. */
#include "pages.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

enum { PAGES = 64, SEGFAULTS = 10, POPULATED_PAGES = 1000, HUGE_PAGES = 4 };

WRITER(new_anon)
READER(read_untouched)
WRITER(write_after_read)
WRITER(prepare)
WRITER(child_copies)
WRITER(parent_reuses)
READER(read_cold_file)
READER(read_warm_file)
WRITER(dirty_shared_file)
WRITER(write_shmem)
WRITER(write_huge)
WRITER(write_forbidden)

static sigjmp_buf recovery;

static void recover(int signal)
{
	siglongjmp(recovery, signal);
}

static void anonymous_faults(void)
{
	const size_t huge = 2 << 20;
	char *zeros = fresh_pages(PAGES);
	char *aligned = aligned_alloc(huge, HUGE_PAGES * huge);

	new_anon(fresh_pages(PAGES), PAGES, PAGE);
	read_untouched(zeros, PAGES, PAGE);
	write_after_read(zeros, PAGES, PAGE);
	write_shmem(map_pages(PAGES, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), PAGES, PAGE);
	madvise(aligned, HUGE_PAGES * huge, MADV_HUGEPAGE);
	write_huge(aligned, HUGE_PAGES, huge);
}

static void fork_faults(void)
{
	char *shared = fresh_pages(PAGES);

	prepare(shared, PAGES, PAGE);
	if (fork() == 0) {
		child_copies(shared, PAGES, PAGE);
		_exit(0);
	}
	wait(NULL);
	parent_reuses(shared, PAGES, PAGE);
}

static long sleeps(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_SELF, &usage) == 0);
	return usage.ru_nvcsw;
}

static void file_faults(void)
{
	int fd = open("kinds.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
	char *content = fresh_pages(PAGES);

	prepare(content, PAGES, PAGE);
	MUST(write(fd, content, PAGES * PAGE) == (ssize_t)(PAGES * PAGE));
	MUST(fsync(fd) == 0);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	char *cold = map_pages(PAGES, PROT_READ | PROT_WRITE, MAP_SHARED, fd);

	madvise(cold, PAGES * PAGE, MADV_RANDOM);

	long slept = -sleeps();

	read_cold_file(cold, PAGES, PAGE);
	slept += sleeps();
	read_warm_file(map_pages(1, PROT_READ, MAP_PRIVATE, fd), 1, PAGE);
	dirty_shared_file(cold, PAGES, PAGE);
	/* A virtual disk can answer before the thread sleeps, so tests are told how often it did.
	 */
	MUST(pwrite(fd, &slept, sizeof(slept), 0) == sizeof(slept));
}

static void faults_that_tools_miss(void)
{
	char *forbidden = map_pages(1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	char *populated = fresh_pages(POPULATED_PAGES);

	MUST(read(open("/dev/zero", O_RDONLY), fresh_pages(PAGES), PAGES * PAGE) > 0);
	/* Before Linux 5.14 there is no such advice, and only root may lock this much. */
	MUST(madvise(populated, POPULATED_PAGES * PAGE, MADV_POPULATE_WRITE) == 0 ||
	     mlock(populated, POPULATED_PAGES * PAGE) == 0);
	signal(SIGSEGV, recover);
	for (volatile int i = 0; i < SEGFAULTS; i++)
		if (sigsetjmp(recovery, 1) == 0)
			write_forbidden(forbidden, 1, PAGE);
}

int main(void)
{
	anonymous_faults();
	file_faults();
	faults_that_tools_miss();
	fork_faults();
	return 0;
}
