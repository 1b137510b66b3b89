/*
 * Faults under call chains that are known in advance. Each `via_*` function calls `middle`, which
 * calls the function that faults, or gets there in the way that its name says. With an argument it
 * waits for a tracer, and takes that many faults at once, waits again, and takes a few slowly.
 */
#include "pages.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>

enum { PAGES = 4, DEPTH = 200 };

/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

WRITER(leaf)

static sigjmp_buf escape;
static size_t page;

/* Slow enough that even small rings keep every stack. */
static char *next_pages(void)
{
	usleep(20000);
	return fresh_pages(PAGES);
}

KEEP_NAME void middle(char *pages, size_t count)
{
	leaf(pages, count, page);
	STAY();
}

KEEP_NAME void via_calls(void)
{
	middle(next_pages(), PAGES);
	STAY();
}

KEEP_NAME void via_memset(void)
{
	void *(*volatile fill)(void *, int, size_t) = memset;

	fill(next_pages(), 1, PAGES * page);
	STAY();
}

static int compare(const void *pages, const void *other)
{
	middle(*(char *const *)pages, PAGES);
	return 0;
}

KEEP_NAME void via_qsort(void)
{
	char *pages = next_pages(), *items[] = { pages, pages };

	qsort(items, 2, sizeof(*items), compare);
	STAY();
}

static char *volatile handlers_pages;

KEEP_NAME void handler(int number)
{
	middle(handlers_pages, PAGES);
	STAY();
}

KEEP_NAME void via_signal(void)
{
	handlers_pages = next_pages();
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	STAY();
}

KEEP_NAME void via_kernel(void)
{
	int zero = open("/dev/zero", O_RDONLY);

	MUST(read(zero, next_pages(), PAGES * page) > 0);
	close(zero);
}

KEEP_NAME void via_vdso(void)
{
	clock_gettime(CLOCK_REALTIME_COARSE, (struct timespec *)next_pages());
	STAY();
}

KEEP_NAME void via_recursion(int depth)
{
	if (depth > 1)
		via_recursion(depth - 1);
	else
		middle(next_pages(), PAGES);
	STAY();
}

static void leave(int number)
{
	siglongjmp(escape, 1);
}

KEEP_NAME void via_crash(void)
{
	signal(SIGSEGV, leave);
	if (!sigsetjmp(escape, 1))
		middle(map_pages(1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1);
	STAY();
}

KEEP_NAME void via_null(void)
{
	void (*volatile nowhere)(void) = NULL;

	if (!sigsetjmp(escape, 1))
		nowhere(); /* NOLINT(clang-analyzer-core.CallAndMessage): the crash is the point. */
	STAY();
}

/* Each frame is far smaller than a page, so the stack grows with no holes. */
KEEP_NAME void grow_stack(size_t bytes)
{
	volatile char room[512];

	/* Else clang keeps only the two bytes that are used. */
	__asm__ volatile("" : : "r"(room));
	room[0] = 1;
	if (bytes > sizeof(room))
		grow_stack(bytes - sizeof(room));
	room[1] = 1;
}

KEEP_NAME void *via_thread(void *unused)
{
	middle(next_pages(), PAGES);
	grow_stack(20UL * 1024);
	STAY();
	return NULL;
}

#ifdef __x86_64__
/* Its frame pointer leads to a record that looks real, and names a function that isn't running. */
void misleading(char *pages, void *record);
__asm__(".text\n.globl misleading\n.type misleading, @function\nmisleading:\n.cfi_startproc\n"
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
	"mov %rsi, %rbp\nmovb $1, (%rdi)\n"
	"pop %rbp\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n.size misleading, .-misleading\n"
	/* The same with no unwind table. */
	".globl untabled\n.type untabled, @function\nuntabled:\n"
	"push %rbp\nmov %rsi, %rbp\nmovb $1, (%rdi)\npop %rbp\nret\n.size untabled, .-untabled\n");
void untabled(char *pages, void *record);

void decoy(void);
__asm__(".text\n.fill 16, 1, 0x90\n.globl decoy\n.type decoy, @function\ndecoy:\n"
	".fill 16, 1, 0x90\nret\n.size decoy, .-decoy\n");

KEEP_NAME void via_garbage(void)
{
	uintptr_t record[4] = { (uintptr_t)&record[2], (uintptr_t)decoy + 8, 0, 0x1234 };

	misleading(next_pages(), record);
	untabled(next_pages(), record);
	STAY();
}
#endif

KEEP_NAME void via_burst(size_t count)
{
	middle(fresh_pages(count), count);
	STAY();
}

/* Faults at a rate that anything can follow. */
KEEP_NAME void via_trickle(void)
{
	middle(next_pages(), PAGES);
	STAY();
}

int main(int argc, char **argv)
{
	pthread_t thread;

	page = PAGE;
	if (argc > 1) {
		await_tracer();
		via_burst(strtoul(argv[1], NULL, 10));
		await_tracer();
		for (int i = 0; i < 40; i++)
			via_trickle();
		return 0;
	}
	/* The loader's burst can overflow a small ring, and stacks are then thinned for a while. */
	usleep(400000);
	via_calls();
	via_memset();
	via_qsort();
	via_signal();
	via_kernel();
	via_vdso();
	via_recursion(DEPTH);
	via_crash();
	via_null();
#ifdef __x86_64__
	via_garbage();
#endif
	MUST(pthread_create(&thread, NULL, via_thread, NULL) == 0);
	return pthread_join(thread, NULL);
}
