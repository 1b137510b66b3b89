/*
 * touches HOW FILE: reads every third of the file's first 96 pages in touch_file, through a mapping
 * that it comes by in one of several ways. Whatever the way, it first reads every third of the 96
 * pages of `table` in touch_table. Fault-around would hide most of both.
 *
 * Built with -shared, it is the library that `touches dlopen LIBRARY` loads.
 */
#include "pages.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PAGES = 96, STEP = 3, LARGEST_PAGE = 65536 };

__attribute__((aligned(LARGEST_PAGE))) static const char table[PAGES * LARGEST_PAGE] = { 1 };
static int file;

READER(touch_table)
READER(touch_file)

__attribute__((constructor)) static void start(void)
{
	touch_table((char *)table, PAGES / STEP, STEP * PAGE);
}

static void *touch(void *pages)
{
	touch_file(pages, PAGES / STEP, STEP * PAGE);
	return NULL;
}

static char *map_private(size_t pages)
{
	return map_pages(pages, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);
}

static void *map_and_touch(void *unused)
{
	(void)unused;
	return touch(map_private(PAGES));
}

static char *remap(char *pages, size_t from, size_t to, int flags, char *place)
{
	pages = mremap(pages, from * PAGE, to * PAGE, flags, place);
	MUST(pages != MAP_FAILED);
	return pages;
}

/* Grows in place, grows by moving, and moves while it shrinks, with pages that were written to. */
static char *wander(char *pages, int is_writable)
{
	MUST(munmap(pages + 8 * PAGE, (PAGES - 8) * PAGE) == 0);
	for (size_t i = 1; is_writable && i < 3; i++)
		pages[i * PAGE] = 'w';
	MUST(remap(pages, 8, 21, 0, NULL) == pages);
	MUST(mmap(pages + 21 * PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		  0) != MAP_FAILED);
	MUST(mremap(pages, 21 * PAGE, 22 * PAGE, 0) == MAP_FAILED && errno == ENOMEM);
	pages = remap(pages, 21, 40, MREMAP_MAYMOVE, NULL);
	pages = remap(pages, 40, 2UL * PAGES, MREMAP_MAYMOVE, NULL);
	pages = remap(pages, 2UL * PAGES, PAGES, MREMAP_MAYMOVE | MREMAP_FIXED, fresh_pages(PAGES));
	MUST(!is_writable || (pages[PAGE] == 'w' && pages[2 * PAGE] == 'w'));
	return pages;
}

/* Calls that this program never makes now kill it. */
static void confine(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void touch_in_child(char *pages)
{
	int status;

	if (fork() == 0) {
		touch(pages);
		_exit(0);
	}
	MUST(wait(&status) > 0 && status == 0);
}

static void *run_again(void *path)
{
	execl("/proc/self/exe", "touches", "private", (char *)path, NULL);
	_exit(1);
}

static void in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, function, argument) == 0);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	MUST(argc == 3 && (file = open(argv[2], O_RDONLY)) >= 0);

	const char *how = argv[1];
	char *pages;

	if (!strcmp(how, "private")) {
		map_and_touch(NULL);
	} else if (!strcmp(how, "shared")) {
		touch(map_pages(PAGES, PROT_READ, MAP_SHARED, file));
	} else if (!strcmp(how, "random")) { /* Without read-ahead, just these pages are read. */
		MUST(madvise(pages = map_private(PAGES), PAGES * PAGE, MADV_RANDOM) == 0);
		touch(pages);
	} else if (!strcmp(how, "large")) { /* Large enough for huge pages. */
		touch(map_private((size_t)lseek(file, 0, SEEK_END) / PAGE));
	} else if (!strcmp(how, "mprotect")) {
		pages = map_pages(PAGES, PROT_NONE, MAP_PRIVATE, file);
		MUST(mprotect(pages, PAGES * PAGE, PROT_READ) == 0);
		touch(pages);
	} else if (!strcmp(how, "mremap")) {
		touch(wander(map_private(PAGES), 1));
	} else if (!strcmp(how, "mremap-shared")) {
		touch(wander(map_pages(PAGES, PROT_READ, MAP_SHARED, file), 0));
	} else if (!strcmp(how, "thread")) {
		in_thread(map_and_touch, NULL);
	} else if (!strcmp(how, "fork")) {
		touch_in_child(map_private(PAGES));
	} else if (!strcmp(how, "vfork")) {
		pages = map_private(PAGES);
		MUST(system("exit 0") == 0);
		touch(pages);
	} else if (!strcmp(how, "thread-exec")) {
		in_thread(run_again, argv[2]);
	} else if (!strcmp(how, "dlopen")) {
		MUST(dlopen(argv[2], RTLD_NOW));
	} else if (!strcmp(how, "seccomp")) {
		confine();
		touch_in_child(map_pages(PAGES, PROT_READ, MAP_SHARED, file));
	} else if (!strcmp(how, "undumpable")) {
		MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
		map_and_touch(NULL);
	} else if (!strcmp(how, "populate")) {
		touch(map_pages(PAGES, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file));
	} else if (!strcmp(how, "advise")) {
		pages = map_pages(PAGES, PROT_READ, MAP_SHARED, file);
		MUST(madvise(pages, PAGES * PAGE, MADV_DONTDUMP) == 0);
		madvise(pages, PAGES * PAGE, MADV_NOHUGEPAGE);
		touch(pages);
	} else {
		return 2;
	}
	return 0;
}
