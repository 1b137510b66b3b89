/* Holds a known amount of private memory at its peak, and prints its RssAnon then, in bytes. */
#include "pages.h"

#include <sys/prctl.h>

#define UNIT ((size_t)256)

WRITER(early)
WRITER(kept)
WRITER(late)
WRITER(copier)
WRITER(shared)
WRITER(passing)
READER(reader)

static size_t page;

static void print_rss_anon(void)
{
	static char text[8192];
	int fd = open("/proc/self/smaps_rollup", O_RDONLY);
	const char *label = "Anonymous:";

	/* Unlike the counter in status, this is exact. */
	MUST(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, label));
	dprintf(STDOUT_FILENO, "%lld\n",
		strtoll(strstr(text, label) + strlen(label), NULL, 10) * 1024);
	close(fd);
}

static char *written(void (*writer)(volatile char *, size_t, size_t), size_t units)
{
	char *start = fresh_pages(units * UNIT);

	writer(start, units * UNIT, page);
	return start;
}

static void give_back(const char *how)
{
	const size_t size = 4 * UNIT * page;
	char *start = strcmp(how, "brk") ? fresh_pages(4 * UNIT) : sbrk((intptr_t)size);

	early(start, 4 * UNIT, page);
	if (!strcmp(how, "munmap"))
		MUST(!munmap(start, size));
	else if (!strcmp(how, "brk"))
		MUST(!brk(start));
	else if (!strcmp(how, "seal"))
		MUST(mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		     start);
	else if (!strcmp(how, "shrink"))
		MUST(mremap(start, size, page, 0) == start);
	else
		MUST(!madvise(start, size, strcmp(how, "free") ? MADV_DONTNEED : MADV_FREE));
}

/* Half is given back at the new address. */
static void move(void)
{
	const size_t size = 4 * UNIT * page;
	char *old = written(early, 4), *new = fresh_pages(4 * UNIT);

	MUST(mremap(old, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new);
	MUST(!munmap(new, size / 2));
}

/* The child keeps what the parent unmaps, and copies half of it. */
static void share(void)
{
	char *start = written(early, 4), byte;
	int go[2];

	MUST(!pipe(go));
	if (!fork()) {
		MUST(read(go[0], &byte, 1) == 1);
		copier(start, 2 * UNIT, page);
		written(late, 1);
		_exit(0);
	}
	MUST(!munmap(start + 3 * UNIT * page, UNIT * page));
	MUST(write(go[1], "", 1) == 1 && wait(NULL) > 0);
	copier(start, 3 * UNIT, page);
}

/* Of four units in huge pages, if there are any, one is given back. */
static void split(void)
{
	const size_t size = 4 * UNIT * page;
	char *start = map_pages(8 * UNIT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	start += -(size_t)start % size;
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	madvise(start, size, MADV_HUGEPAGE);
	early(start, 4 * UNIT, page);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	MUST(!madvise(start, UNIT * page, MADV_DONTNEED));
}

KEEP_NAME static void populate(void)
{
	MUST(mmap(NULL, 3 * UNIT * page, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

KEEP_NAME static void lock(void)
{
	MUST(!mlock(fresh_pages(UNIT), UNIT * page));
}

/* libc moves pieces of this size by x86's string copy, where the processor is good at that. */
KEEP_NAME static void copy(char *to, const char *from)
{
	for (size_t at = 0; at < UNIT * page; at += 16 * page)
		memcpy(to + at, from + at, 16 * page);
}

static void take_nothing_private(void)
{
	reader(fresh_pages(UNIT), UNIT, page);
	shared(map_pages(UNIT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), UNIT, page);
}

int main(int count, char **words)
{
	const char *scene = count > 1 ? words[1] : "munmap";

	page = PAGE;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	written(kept, 2);
	if (!strcmp(scene, "fork")) {
		share();
		return 0;
	}
	if (!strcmp(scene, "exec")) {
		written(early, 4);
		execl(words[0], words[0], "nothing", NULL);
	} else if (!strcmp(scene, "children")) {
		for (int i = 0; i < 3; i++) {
			if (!fork())
				_exit(!written(passing, 4));
			MUST(wait(NULL) > 0);
		}
	} else if (!strcmp(scene, "populate")) {
		fresh_pages(UNIT);
		populate();
		lock();
	} else if (!strcmp(scene, "wait")) {
		await_tracer();
	} else if (!strcmp(scene, "huge")) {
		split();
	} else if (!strcmp(scene, "copy")) {
		copy(fresh_pages(UNIT), fresh_pages(UNIT));
	} else if (!strcmp(scene, "move")) {
		move();
	} else if (!strcmp(scene, "nothing")) {
		take_nothing_private();
	} else {
		give_back(scene);
	}
	written(late, 6);
	print_rss_anon();
	return 0;
}
