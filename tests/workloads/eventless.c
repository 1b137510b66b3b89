/* eventless [wait] MODE: system calls that fault a known number of pages in, with no event. */
#include "pages.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { POPULATE_WRITE = 23, FILE_PAGES = 64, CROWD = 8 };

#define POPULATOR(name)                                                                      \
	KEEP_NAME void name(size_t pages)                                                    \
	{                                                                                    \
		MUST(mmap(NULL, pages *PAGE, PROT_READ | PROT_WRITE,                         \
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED); \
	}

POPULATOR(by_populate)
POPULATOR(in_thread)
POPULATOR(in_child)

KEEP_NAME void by_mlock(size_t pages)
{
	MUST(mlock(fresh_pages(pages), pages * PAGE) == 0);
}

KEEP_NAME void by_madvise(size_t pages)
{
	MUST(madvise(fresh_pages(pages), pages * PAGE, POPULATE_WRITE) == 0);
}

KEEP_NAME void by_direct_read(int file, size_t pages)
{
	MUST(pread(file, fresh_pages(pages), pages * PAGE, 0) == (ssize_t)(pages * PAGE));
}

/* These faults do raise events. */
KEEP_NAME void by_plain_read(int file, size_t pages)
{
	MUST(pread(file, fresh_pages(pages), pages * PAGE, 0) == (ssize_t)(pages * PAGE));
}

/* Without readahead, each page is a major fault. */
KEEP_NAME void by_cold_write(int file, size_t pages)
{
	int copy = open("eventless.copy", O_WRONLY | O_CREAT | O_DIRECT, 0600);
	char *start = map_pages(pages, PROT_READ, MAP_SHARED, file);

	MUST(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
	MUST(madvise(start, pages * PAGE, MADV_RANDOM) == 0);
	MUST(write(copy, start, pages * PAGE) == (ssize_t)(pages * PAGE));
}

KEEP_NAME void by_exec(char *program)
{
	MUST(execl(program, program, "nothing", (char *)NULL) == 0);
}

/* More calls than a ring has room for. It then waits, so that its counters can be read. */
static void populate_singly(void)
{
	enum { PAGES = 8000 };
	char *start = fresh_pages(PAGES);

	for (size_t page = 0; page < PAGES; page++)
		MUST(mlock(start + page * PAGE, PAGE) == 0);
	await_tracer();
}

static char *held_pages;

KEEP_NAME void *by_long_call(void *pages)
{
	MUST(prctl(PR_SET_NAME, "rt-loop") == 0);
	MUST(madvise(held_pages, (size_t)pages * PAGE, POPULATE_WRITE) == 0);
	return NULL;
}

/* A userfaultfd holds one call up, and lets it have 50 pages for each of three bytes of input. */
static void serve_slowly(void)
{
	enum { STEPS = 3, STEP_PAGES = 50, ALL_PAGES = STEPS * STEP_PAGES };
	int uffd = (int)syscall(SYS_userfaultfd, 0);
	struct uffd_msg message;
	pthread_t thread;

	held_pages = fresh_pages(ALL_PAGES);

	struct uffdio_register range = { .range = { (size_t)held_pages, ALL_PAGES * PAGE },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };

	MUST(ioctl(uffd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0 &&
	     ioctl(uffd, UFFDIO_REGISTER, &range) == 0);
	MUST(pthread_create(&thread, NULL, by_long_call, (void *)ALL_PAGES) == 0);
	for (size_t step = 0; step < STEPS; step++) {
		struct uffdio_zeropage zero = { .range = { (size_t)held_pages +
								   step * STEP_PAGES * PAGE,
							   STEP_PAGES * PAGE } };

		MUST(read(uffd, &message, sizeof(message)) > 0);
		await_tracer();
		MUST(ioctl(uffd, UFFDIO_ZEROPAGE, &zero) == 0);
	}
	pthread_join(thread, NULL);
	await_tracer();
}

static void use_a_file(void)
{
	int file = open("eventless.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);

	MUST(write(file, fresh_pages(FILE_PAGES), FILE_PAGES * PAGE) > 0 && fsync(file) == 0);
	by_plain_read(file, 32);
	by_direct_read(open("eventless.bin", O_RDONLY | O_DIRECT), FILE_PAGES);
	by_cold_write(file, 16);
}

static void *populate_at_once(void *unused)
{
	in_thread(70);
	return unused;
}

static void start_family(char *program)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, populate_at_once, NULL) == 0);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		in_child(90);
		by_exec(program);
	}
	wait(NULL);
}

/* Under MCL_FUTURE, malloc's mmap faults in the block and a page for its header. */
KEEP_NAME void by_malloc(size_t pages)
{
	static void *volatile block;

	block = malloc(pages * PAGE);
	MUST(block);
}

KEEP_NAME void warm_up(void)
{
	by_malloc(40);
	MUST(prctl(PR_SET_NAME, "warm") == 0);
}

KEEP_NAME void control_step(int allocates)
{
	if (allocates)
		by_malloc(256);
	MUST(getppid() > 0);
}

static pthread_barrier_t together;

/* Nothing but the naming lies between the warm-up and the loop, and threads end together. */
static void *loop(void *allocates)
{
	warm_up();
	MUST(prctl(PR_SET_NAME, "rt-loop") == 0);
	control_step(allocates != NULL);
	MUST(prctl(PR_SET_NAME, "done") == 0);
	warm_up();
	pthread_barrier_wait(&together);
	return NULL;
}

static void run_locked(int allocates)
{
	pthread_t threads[CROWD];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&together, NULL, CROWD);
	MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	for (int i = 0; i < CROWD; i++)
		MUST(pthread_create(&threads[i], &small, loop, allocates && !i ? &small : NULL) ==
		     0);
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
}

static int compare_times(const void *left, const void *right)
{
	return (int)(*(const long long *)left - *(const long long *)right);
}

/* Prints the CPU nanoseconds of a call that faults nothing in. */
static void time_cheap_calls(void)
{
	enum { BATCHES = 200, CALLS = 1000 };
	long long times[BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		long long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < CALLS; i++)
			getppid();
		times[batch] = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;
	}
	qsort(times, BATCHES, sizeof(*times), compare_times);
	printf("%lld\n", times[BATCHES / 2]);
}

int main(int argc, char **argv)
{
	const char *mode = argv[argc - 1];

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (argc > 2)
		await_tracer();
	if (strcmp(mode, "calls") == 0 || strcmp(mode, "family") == 0) {
		by_populate(60);
		by_populate(40);
		by_mlock(200);
		by_madvise(300);
	}
	if (strcmp(mode, "family") == 0)
		start_family(argv[0]);
	if (strcmp(mode, "cheap") == 0)
		time_cheap_calls();
	if (strcmp(mode, "many") == 0)
		populate_singly();
	if (strcmp(mode, "held") == 0)
		serve_slowly();
	if (strcmp(mode, "file") == 0)
		use_a_file();
	if (strcmp(mode, "clean") == 0 || strcmp(mode, "allocates") == 0)
		run_locked(mode[0] == 'a');
	return 0;
}
