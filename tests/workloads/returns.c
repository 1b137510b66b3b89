/* returns MODE: faults on pages that have faulted before, or only seem to have. */
#include "pages.h"

#include <signal.h>

enum { PAGES = 300, THREADS = 4, ARRAYS = 30, ARRAY_PAGES = 1024, CYCLES = 10 };

WRITER(first)
WRITER(second)
WRITER(fill)
WRITER(mutate)
READER(read_together)
READER(only_reads)

KEEP_NAME void give(char *start)
{
	MUST(madvise(start, PAGES * PAGE, MADV_DONTNEED) == 0);
}

/* Every fault in `second` is a refault. */
static void twice(int waits)
{
	char *start = fresh_pages(PAGES);

	first(start, PAGES, PAGE);
	if (waits)
		await_tracer();
	give(start);
	second(start, PAGES, PAGE);
	if (waits && !fork()) {
		fill(fresh_pages(PAGES), PAGES, PAGE);
		_exit(0);
	}
	wait(NULL);
}

static pthread_barrier_t barrier;

static void *reader(void *start)
{
	pthread_barrier_wait(&barrier);
	read_together(start, PAGES, PAGE);
	return NULL;
}

/* Threads read a cold file, once. */
static void together(void)
{
	int fd = open("cold", O_RDWR | O_CREAT | O_TRUNC, 0666);
	char *contents = fresh_pages(PAGES);
	pthread_t threads[THREADS];

	memset(contents, 1, PAGES * PAGE);
	MUST(write(fd, contents, PAGES * PAGE) > 0 && fsync(fd) == 0);
	MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);

	char *start = map_pages(PAGES, PROT_READ, MAP_PRIVATE, fd);

	madvise(start, PAGES * PAGE, MADV_RANDOM);
	pthread_barrier_init(&barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&threads[i], NULL, reader, start) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Arrays grow by realloc, several at once, and each of their pages is touched once. */
static void grow(int at_once)
{
	static char *arrays[ARRAYS];

	for (char **group = arrays; group < arrays + ARRAYS; group += at_once) {
		for (size_t had = 0, pages = 64; pages <= ARRAY_PAGES; had = pages, pages *= 2) {
			for (int i = 0; i < at_once; i++) {
				MUST(group[i] = realloc(group[i], pages * PAGE));
				fill(group[i] + had * PAGE, pages - had, PAGE);
			}
		}
	}
}

/* Pages are moved, and given up at their new place. Only `second` has refaults. */
static void move(void)
{
	size_t size = PAGES * PAGE;
	char *from = fresh_pages(PAGES), *to = fresh_pages(PAGES);

	first(from, PAGES, PAGE);
	MUST(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	MUST(mmap(from, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		  0) == from);
	fill(from, PAGES, PAGE);
	give(to);
	second(to, PAGES, PAGE);
}

static int memory_file(void)
{
	int fd = memfd_create("same-name", 0);

	MUST(ftruncate(fd, (off_t)(PAGE * PAGES * 2)) == 0);
	return fd;
}

static char *map_over(char *start, int fd, size_t first_page)
{
	int sort = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;

	MUST(munmap(start, PAGES * PAGE) == 0);
	MUST(mmap(start, PAGES * PAGE, PROT_READ | PROT_WRITE, sort | MAP_FIXED, fd,
		  (off_t)(first_page * PAGE)) == start);
	madvise(start, PAGES * PAGE, MADV_NOHUGEPAGE);
	return start;
}

/* Four different memories come to one address, and then the first again, in `second`. */
static void take_turns(void)
{
	char *start = fresh_pages(PAGES);
	int one = memory_file(), other = memory_file();

	first(map_over(start, one, 0), PAGES, PAGE);
	first(map_over(start, other, 0), PAGES, PAGE);
	first(map_over(start, one, PAGES), PAGES, PAGE);
	first(map_over(start, -1, 0), PAGES, PAGE);
	second(map_over(start, one, 0), PAGES, PAGE);
}

/* As `move`, with a file's pages. */
static void move_file(void)
{
	size_t size = PAGES * PAGE;
	char *from = map_over(fresh_pages(PAGES), memory_file(), 0), *to = fresh_pages(PAGES);

	fill(from, PAGES, PAGE);
	MUST(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	give(to);
	second(to, PAGES, PAGE);
}

static size_t page_size;

static void open_page(int number, siginfo_t *info, void *context)
{
	char *address = info->si_addr;

	mprotect(address - (size_t)address % page_size, page_size, PROT_READ | PROT_WRITE);
}

/* Each write in `mutate` ends in a signal at first. The first cycle's pages are then new. */
static void guard(void)
{
	char *start = fresh_pages(PAGES);

	page_size = PAGE;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = open_page, .sa_flags = SA_SIGINFO },
		  NULL);
	mprotect(start, PAGES * PAGE, PROT_NONE);
	first(start, PAGES, PAGE);
	for (int i = 0; i < CYCLES; i++) {
		mprotect(start, PAGES * PAGE, PROT_READ);
		mutate(start, PAGES, PAGE);
	}
}

/* A child reads the pages that it shares with its parent, and then copies them. */
static void inherit(void)
{
	char *start = fresh_pages(PAGES);

	first(start, PAGES, PAGE);
	if (!fork()) {
		only_reads(start, PAGES, PAGE);
		mutate(start, PAGES, PAGE);
		_exit(0);
	}
	wait(NULL);
	second(start, PAGES, PAGE);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (strcmp(mode, "twice") == 0 || strcmp(mode, "await") == 0)
		twice(*mode == 'a');
	else if (strcmp(mode, "together") == 0)
		together();
	else if (strcmp(mode, "grow") == 0)
		grow(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1);
	else if (strcmp(mode, "move") == 0)
		move();
	else if (strcmp(mode, "move-file") == 0)
		move_file();
	else if (strcmp(mode, "turns") == 0)
		take_turns();
	else if (strcmp(mode, "guard") == 0)
		guard();
	else if (strcmp(mode, "inherit") == 0)
		inherit();
	else
		return 2;
	return 0;
}
