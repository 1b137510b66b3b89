/* regions SCENE: faults on one sort of memory. Each function that faults does so PAGES times. */
#include "pages.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <ucontext.h>

enum { PAGES = 8, MAX_PAGE = 65536, ROOM = (PAGES + 2) * MAX_PAGE, STACK = 4 * ROOM };
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

const char constants[ROOM] __attribute__((aligned(MAX_PAGE))) = { 1 };
char zeros[ROOM] __attribute__((aligned(MAX_PAGE)));
extern char end[];

WRITER(first)
WRITER(second)
WRITER(third)
WRITER(fourth)
WRITER(fifth)
READER(reader)

static char **words;

static void run_thread(void *(*start)(void *), void *argument, const pthread_attr_t *attributes)
{
	pthread_t thread;

	MUST(pthread_create(&thread, attributes, start, argument) == 0);
	pthread_join(thread, NULL);
}

static char *map_at(void *address, size_t pages)
{
	char *start = mmap(address, pages * PAGE, WRITABLE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	MUST(start == address);
	return start;
}

static char *page_after(const void *address)
{
	return (char *)address + (PAGE - (size_t)address % PAGE) % PAGE;
}

static void globals(void)
{
	reader((char *)constants + ROOM / 2, 1, PAGE);
	MUST(read(open("/dev/zero", O_RDONLY), zeros + PAGE, PAGES * PAGE) ==
	     (ssize_t)(PAGES * PAGE));
}

/* The kernel merges the .bss with what is mapped just above it, or with the heap. */
static void merged_bss(void)
{
	char *tail = page_after(end);
	char *heap = sbrk((intptr_t)((PAGES + 2) * PAGE));

	if ((size_t)(heap - tail) > PAGES * PAGE)
		third(map_at(tail, PAGES), PAGES, PAGE);
	first(zeros + PAGE, PAGES, PAGE);
	second(page_after(heap), PAGES, PAGE);
}

static void library(void)
{
	void *handle = dlopen(words[0], RTLD_NOW);
	char *table = handle ? dlsym(handle, "zeros") : NULL;

	MUST(table);
	first(table + PAGE, PAGES, PAGE);
	MUST(dlclose(handle) == 0);
	second(map_at(table + PAGE, PAGES), PAGES, PAGE);
	/* Mapped whole, it looks much as it did when loaded. */
	int fd = open(words[0], O_RDONLY);
	size_t pages = (size_t)lseek(fd, 0, SEEK_END) / PAGE;

	reader(map_pages(pages, PROT_READ, MAP_PRIVATE, fd) + ROOM / 2, 1, PAGE);
}

static __attribute__((noinline)) void *use_stack(void *toucher)
{
	char frame[ROOM];
	void (*touch)(volatile char *, size_t, size_t) = toucher;

	touch(frame + PAGE, PAGES, PAGE);
	return NULL;
}

static void *touch_argument(void *pages)
{
	third(pages, PAGES, PAGE);
	return NULL;
}

static __attribute__((noinline)) void *lend_stack(void *unused)
{
	char frame[2 * ROOM];

	run_thread(touch_argument, frame + PAGE, NULL);
	return NULL;
}

static void *fork_from_thread(void *unused)
{
	first(fresh_pages(PAGES), PAGES, PAGE);
	if (fork() == 0)
		_exit(use_stack(fourth) != NULL);
	wait(NULL);
	return NULL;
}

/* The second thread gets the first one's stack from the library's cache. */
static void stacks(void)
{
	use_stack(fifth);
	run_thread(use_stack, first, NULL);
	run_thread(use_stack, second, NULL);
	run_thread(lend_stack, NULL, NULL);
}

static void forked_stack(void)
{
	run_thread(fork_from_thread, NULL, NULL);
}

static void in_coroutine(void)
{
	use_stack(first);
}

static ucontext_t coroutine, caller;

static void *run_coroutine(void *unused)
{
	MUST(swapcontext(&caller, &coroutine) == 0);
	return use_stack(second);
}

static void coroutines(void)
{
	MUST(getcontext(&coroutine) == 0);
	coroutine.uc_stack = (stack_t){ .ss_sp = malloc(STACK), .ss_size = STACK };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, in_coroutine, 0);
	run_thread(run_coroutine, NULL, NULL);
}

static KEEP_NAME void *use_deeper_stack(void)
{
	volatile char above[ROOM];

	above[0] = 0;
	use_stack(third);
	return above[0] ? words : NULL;
}

static void *use_stack_and_neighbour(void *neighbour)
{
	use_stack(first);
	if (words[0])
		await_tracer();
	second(neighbour, PAGES, PAGE);
	return use_deeper_stack();
}

/* The stack is mapped as a library maps one, just below memory that it then merges with. */
static void neighbour(void)
{
	char *guard = map_pages(1 + STACK / PAGE + PAGES, PROT_NONE, ANONYMOUS, -1);
	char *stack = guard + PAGE;
	pthread_attr_t attributes;

	MUST(mprotect(stack + STACK, PAGES * PAGE, WRITABLE) == 0);
	MUST(mprotect(stack, STACK, WRITABLE) == 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK);
	run_thread(use_stack_and_neighbour, stack + STACK, &attributes);
}

/* The stack begins at a multiple of 64 MiB, as malloc's arenas do. */
static void aligned_stack(void)
{
	const size_t multiple = (size_t)64 << 20;
	char *room = map_pages(3 * multiple / PAGE, PROT_NONE, ANONYMOUS, -1);
	char *stack = room + 2 * multiple - (size_t)room % multiple;
	pthread_attr_t attributes;

	/* Other memory lies below the guard. */
	MUST(mprotect(stack - 2 * PAGE, PAGE, PROT_READ) == 0);
	MUST(mprotect(stack, STACK, WRITABLE) == 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK);
	run_thread(use_stack, first, &attributes);
}

static char *map_shared(int fd)
{
	MUST(ftruncate(fd, (off_t)(PAGES * PAGE)) == 0);
	return map_pages(PAGES, WRITABLE, MAP_SHARED, fd);
}

static char *attach_segment(void)
{
	int id = shmget(IPC_PRIVATE, PAGES * PAGE, 0600);
	char *start = shmat(id, NULL, 0);

	MUST(shmctl(id, IPC_RMID, NULL) == 0);
	return start;
}

static void shared(void)
{
	first(map_pages(PAGES, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1), PAGES, PAGE);
	second(map_shared(memfd_create("pool", 0)), PAGES, PAGE);
	third(attach_segment(), PAGES, PAGE);
	fourth(map_shared(open(words[0], O_RDWR | O_CREAT, 0600)), PAGES, PAGE);
	unlink(words[0]);
	fifth(map_pages(PAGES, WRITABLE, MAP_PRIVATE, open("/dev/zero", O_RDWR)), PAGES, PAGE);
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

static void try_writing(void (*touch)(volatile char *, size_t, size_t), char *page)
{
	size_t size = PAGE;

	signal(SIGSEGV, recover);
	signal(SIGBUS, recover);
	if (!sigsetjmp(recovery, 1))
		touch(page, 1, size);
}

static void huge(void)
{
	try_writing(first, map_pages(1, WRITABLE, ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1));
}

/* Each function touches one page that is gone, but for the last, whose unmapping failed. */
static void released(void)
{
	char *pages = fresh_pages(4UL * PAGES);
	char *segment = attach_segment();
	char *heap = sbrk((intptr_t)(PAGES * PAGE));

	MUST(munmap(pages, 1) == 0 && shmdt(segment) == 0);
	MUST(mremap(pages + PAGE, PAGES * PAGE, PAGE, 0) == pages + PAGE);
	MUST(brk(heap) == 0 && munmap(pages + PAGES * PAGE * 2 + 1, PAGE) != 0);
	try_writing(first, pages);
	try_writing(second, segment + (PAGES - 1) * PAGE);
	try_writing(third, pages + 2 * PAGE);
	try_writing(fourth, heap + 2 * PAGE);
	try_writing(fifth, pages + PAGES * PAGE * 2 + PAGE);
}

/* Waits for a byte after each step, so that a tracer finds it alive. */
static void moved(void)
{
	size_t size = PAGES * PAGE;
	char *was_file =
		map_pages(2UL * PAGES, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY));
	char *grown = mremap(fresh_pages(PAGES), size, 512 * size, MREMAP_MAYMOVE);

	MUST(mremap(fresh_pages(2UL * PAGES), 2 * size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED,
		    was_file) == was_file);
	first(was_file, PAGES, PAGE);
	second(grown + 100 * size, PAGES, PAGE);
	await_tracer();
	third(was_file + size, PAGES, PAGE);
	await_tracer();
}

static void *map_and_unmap(void *file)
{
	for (int round = 0; round < 1000; round++) {
		char *pages = file ? map_pages(PAGES, WRITABLE, MAP_PRIVATE, *(int *)file)
				   : map_pages(PAGES, WRITABLE, ANONYMOUS, -1);

		(file ? first : second)(pages, PAGES, PAGE);
		munmap(pages, PAGES * PAGE);
	}
	return NULL;
}

/* Two threads keep taking each other's addresses. */
static void race(void)
{
	int file = open("/proc/self/exe", O_RDONLY);
	pthread_t other;

	MUST(pthread_create(&other, NULL, map_and_unmap, &file) == 0);
	map_and_unmap(NULL);
	pthread_join(other, NULL);
}

static void *execute(void *unused)
{
	execv(words[0], words);
	exit(1);
}

static void exec_from_thread(void)
{
	run_thread(execute, NULL, NULL);
}

static void vforked(void)
{
	if (vfork() == 0) { /* NOLINT */
		first(zeros + PAGE, PAGES, PAGE); /* NOLINT */
		execute(NULL);
	}
	wait(NULL);
	second(page_after(sbrk((intptr_t)((PAGES + 1) * PAGE))), PAGES, PAGE);
}

/* Runs a copy of `first`, which calls nothing. */
static void generated(void)
{
	size_t thumb = (size_t)first & 1;
	char *code = map_pages(1, WRITABLE, ANONYMOUS, -1);

	memcpy(code, (char *)first - thumb, 256);
	__builtin___clear_cache(code, code + 256);
	MUST(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	((void (*)(volatile char *, size_t, size_t))(code + thumb))(zeros + PAGE, PAGES, PAGE);
}

static void labelled(void)
{
	enum { SET_VMA = 0x53564d41 };
	char *pages = fresh_pages(2UL * PAGES);

	if (prctl(SET_VMA, 0, pages, PAGES * PAGE, "arena") != 0)
		exit(77);
	first(pages, PAGES, PAGE);
	second(pages + PAGES * PAGE, PAGES, PAGE);
	await_tracer();
}

int main(int count, char **arguments)
{
#define SCENE(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { SCENE(globals),		SCENE(merged_bss),   SCENE(library),
		       SCENE(stacks),		SCENE(forked_stack), SCENE(coroutines),
		       SCENE(neighbour),	SCENE(shared),	     SCENE(huge),
		       SCENE(released),		SCENE(moved),	     SCENE(race),
		       SCENE(exec_from_thread), SCENE(vforked),	     SCENE(generated),
		       SCENE(labelled),		SCENE(aligned_stack) };

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	words = arguments + 2;
	for (size_t i = 0; count > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(arguments[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
