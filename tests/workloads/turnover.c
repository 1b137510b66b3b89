/*
 * turnover KIND COUNT: makes and ends COUNT things in turn. The Nth has 1 fault in `own_page`.
 *   execs:     a process that runs this program anew.
 *   programs:  the same, from a copy of it called "pN".
 *   forks:     a process called "nN", whose page is of a file called "fN".
 *   threads:   the same in a thread.
 *   files:     the same in the main thread, at one address.
 *   addresses: anonymous memory, where none was before.
 *   stacks:    a call through `left` and `right`, which spell N in binary from the inside out.
 *   copies:    a process that maps one page, after its parent has made 20,000 mappings.
 */
#include "pages.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

enum { STACK_BITS = 20, MANY_MAPPINGS = 20000, STRIDE_PAGES = 64 };

WRITER(own_page)
WRITER(other_page)

static char name[64];
static size_t number;
static char *place;

static const char *numbered(const char *prefix)
{
	snprintf(name, sizeof(name), "%s%zu", prefix, number);
	return name;
}

static void touch_fresh(void)
{
	char *page = fresh_pages(1);

	own_page(page, 1, PAGE);
	munmap(page, PAGE);
}

static void *touch_file(void *unused)
{
	MUST(prctl(PR_SET_NAME, numbered("n")) == 0);

	int fd = open(numbered("f"), O_RDWR | O_CREAT | O_EXCL, 0600);

	MUST(fd >= 0 && ftruncate(fd, (off_t)PAGE) == 0);
	MUST(mmap(place, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0) == place);
	own_page(place, 1, PAGE);
	close(fd);
	unlink(name);
	return NULL;
}

static void files(void)
{
	touch_file(NULL);
}

static void threads(void)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, touch_file, NULL) == 0);
	pthread_join(thread, NULL);
}

static void addresses(void)
{
	char *page = place + number * STRIDE_PAGES * PAGE;

	MUST(mmap(page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
	own_page(page, 1, PAGE);
	munmap(page, PAGE);
}

static void right(unsigned depth);

/* NOLINTBEGIN(misc-no-recursion) */
#define TURN(side)                                                             \
	static KEEP_NAME void side(unsigned depth)                             \
	{                                                                      \
		if (depth)                                                     \
			(number >> (depth - 1) & 1 ? right : left)(depth - 1); \
		else                                                           \
			touch_fresh();                                         \
		name[0] = #side[0];                                            \
	}
TURN(left)
TURN(right)
/* NOLINTEND(misc-no-recursion) */

static void stacks(void)
{
	left(STACK_BITS);
}

static void in_child(void (*work)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		work();
		_exit(0);
	}
	MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void run_named(void)
{
	execl(name, name, NULL);
	_exit(1);
}

static void execs(void)
{
	strcpy(name, "/proc/self/exe");
	in_child(run_named);
}

static void programs(void)
{
	int from = open("/proc/self/exe", O_RDONLY);
	int to = open(numbered("./p"), O_WRONLY | O_CREAT | O_EXCL, 0700);

	MUST(from >= 0 && to >= 0 && sendfile(to, from, NULL, INT32_MAX) > 0);
	close(from);
	close(to);
	in_child(run_named);
	unlink(name);
}

static void forks(void)
{
	in_child(files);
}

static void copies(void)
{
	for (size_t i = 0; !number && i < MANY_MAPPINGS; i++)
		other_page(map_pages(1, i % 2 ? PROT_WRITE : PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1),
			   1, PAGE);
	in_child(touch_fresh);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *kind;
		void (*make)(void);
	} makers[] = { { "execs", execs },     { "programs", programs }, { "forks", forks },
		       { "threads", threads }, { "files", files },	 { "addresses", addresses },
		       { "stacks", stacks },   { "copies", copies } };

	if (argc < 3) {
		touch_fresh();
		return 0;
	}

	size_t count = strtoul(argv[2], NULL, 10);
	size_t room = strcmp(argv[1], "addresses") == 0 ? count * STRIDE_PAGES : 1;

	place = map_pages(room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (room > 1)
		munmap(place, room * PAGE);
	for (size_t i = 0; i < sizeof(makers) / sizeof(*makers); i++)
		for (number = 0; number < count && strcmp(argv[1], makers[i].kind) == 0; number++)
			makers[i].make();
	return 0;
}
