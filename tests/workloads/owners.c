/* owners SCENE [ARGUMENTS]: allocates in each way that C has. */
#include "owners.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <ucontext.h>

#define SIZE (8 * PAGE + 24)
#define LARGE ((size_t)40 << 20)
#define ANONYMOUS PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS

OWNER(malloc, malloc(size))
OWNER(other_malloc, malloc(size))
OWNER(calloc, calloc(size / 8, 8))
OWNER(realloc, realloc(old, size))
OWNER(reallocarray, reallocarray(old, size / 8, 8))
OWNER(posix_memalign, posix_memalign(&old, 256, size) ? NULL : old)
OWNER(aligned_alloc, aligned_alloc(8, size))
OWNER(memalign, memalign(64, size))
OWNER(valloc, valloc(size))
OWNER(pointer, ((void *(*)(size_t))old)(size))
OWNER(mmap, mmap(old, size, ANONYMOUS | (old ? MAP_FIXED : 0), -1, 0))
OWNER(mremap, mremap(old, SIZE, size, MREMAP_MAYMOVE))
OWNER(small, malloc(size))

#define CHECK(name, old, size)                       \
	({                                           \
		void *block_ = by_##name(old, size); \
                                                     \
		expect(block_, "by_" #name, size);   \
		block_;                              \
	})

static void *(*volatile bound_early)(size_t) = malloc;

static void every_call(void)
{
	free(CHECK(malloc, NULL, SIZE));
	free(CHECK(malloc, NULL, LARGE));
	free(CHECK(calloc, NULL, SIZE));
	free(CHECK(posix_memalign, NULL, SIZE));
	free(CHECK(aligned_alloc, NULL, SIZE));
	free(CHECK(memalign, NULL, SIZE));
	free(CHECK(valloc, NULL, SIZE));
	free(CHECK(pointer, (void *)bound_early, SIZE));
	free(CHECK(pointer, dlsym(RTLD_DEFAULT, "malloc"), SIZE));

	void *block = CHECK(realloc, by_malloc(NULL, 16), SIZE);

	block = CHECK(reallocarray, block, 3 * SIZE);
	block = CHECK(realloc, block, SIZE);
	errno = 0;
	MUST(!by_malloc(NULL, SIZE_MAX / 2) && errno == ENOMEM);
	MUST(!by_realloc(block, SIZE_MAX / 2));
	expect(block, "by_realloc", SIZE);
	errno = EDOM;
	free(by_malloc(NULL, SIZE));
	MUST(errno == EDOM);
}

/* Memory that no wrapped call has made. */
static char *map_unseen(char *address, size_t size)
{
#ifdef SYS_mmap2
	return (char *)syscall(SYS_mmap2, address, size, ANONYMOUS, -1, 0);
#else
	return (char *)syscall(SYS_mmap, address, size, ANONYMOUS, -1, 0);
#endif
}

static void mappings(void)
{
	char *start = CHECK(mmap, NULL, 16 * PAGE);

	MUST(munmap(start + 4 * PAGE, 4 * PAGE) == 0);
	MUST(map_unseen(start + 4 * PAGE, 4 * PAGE) == start + 4 * PAGE);
	expect_at(start + 5 * PAGE, "-", 0);
	expect_at(start + 9 * PAGE, "by_mmap", 16 * PAGE);
	CHECK(mmap, start + 8 * PAGE, 4 * PAGE);
	expect_at(start + 13 * PAGE, "by_mmap", 16 * PAGE);
	MUST(syscall(SYS_munmap, start, 16 * PAGE) == 0 && map_unseen(start, 16 * PAGE) == start);
	expect_at(start + 13 * PAGE, "-", 0);

	/* With a mapping just above, it has to move. */
	start = by_mmap(NULL, 2 * SIZE);
	CHECK(mremap, start, LARGE);
	MUST(map_unseen(start, 4 * PAGE) == start);
	expect_at(start + PAGE, "-", 0);
}

/* Takes small blocks until one is in the freed page. It may then fault there at no risk. */
static void freed(void)
{
	char *block = CHECK(malloc, NULL, SIZE);
	char *page = page_in(block);
	char kept[1 << 16];

	by_small(NULL, 16);
	free(block);
	for (int i = 0; i < 2000; i++)
		by_small(NULL, 200);
	memcpy(kept, page, PAGE);
	expect_at(page, "-", 0);
	memcpy(page, kept, PAGE);
	free(CHECK(malloc, NULL, SIZE));
	CHECK(other_malloc, NULL, SIZE);
}

static void *touch_and_swap(void *block)
{
	expect(block, "by_malloc", SIZE);
	free(block);
	for (int i = 0; i < 50; i++)
		free(i % 2 ? CHECK(calloc, NULL, SIZE) : CHECK(other_malloc, NULL, SIZE + 8));
	return by_valloc(NULL, SIZE);
}

static void threads(void)
{
	pthread_t thread[4];
	void *block;

	for (size_t i = 0; i < 4; i++)
		MUST(pthread_create(&thread[i], NULL, touch_and_swap, by_malloc(NULL, SIZE)) == 0);
	for (size_t i = 0; i < 4; i++) {
		MUST(pthread_join(thread[i], &block) == 0);
		expect(block, "by_valloc", SIZE);
	}
}

static void await(pid_t child)
{
	int status;

	MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void forks(void)
{
	void *block = by_malloc(NULL, SIZE);
	pid_t child = fork();

	if (!child) {
		expect(block, "by_malloc", SIZE);
		free(block);
		CHECK(other_malloc, NULL, SIZE);
		_exit(0);
	}
	await(child);
	expect(block, "by_malloc", SIZE);
	/* libc knows nothing of this one. */
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child) {
		CHECK(mmap, NULL, SIZE);
		_exit(0);
	}
	await(child);
}

/* With no descriptors to inherit, and where the call allows it, no environment. */
static void exec_by(int way, char *self)
{
	char *arguments[] = { self, "one", NULL }, *none[] = { NULL };

	for (int fd = 3; fd < 256; fd++)
		close(fd);
	if (way == 0)
		execve(self, arguments, none);
	else if (way == 1)
		execv(self, arguments);
	else if (way == 2)
		execvp("owners", arguments);
	else if (way == 3)
		execvpe("owners", arguments, none);
	else if (way == 4)
		execl(self, self, "one", NULL);
	else if (way == 5)
		execlp("owners", self, "one", NULL);
	else if (way == 6)
		execle(self, self, "one", NULL, none);
	else
		fexecve(open(self, O_RDONLY), arguments, none);
	_exit(1);
}

static void execs(char *self)
{
	char *arguments[] = { self, "one", NULL };
	char *folder = strndup(self, (size_t)(strrchr(self, '/') - self));
	char line[128];
	pid_t child;

	setenv("PATH", folder, 1);
	for (int way = 0; way < 8; way++) {
		child = fork();
		if (!child)
			exec_by(way, self);
		await(child);
	}
	MUST(posix_spawn(&child, self, NULL, NULL, arguments, environ) == 0);
	await(child);
	MUST(posix_spawnp(&child, "owners", NULL, NULL, arguments, environ) == 0);
	await(child);
	MUST(system("owners one") == 0);

	FILE *pipe = popen("owners one", "r");

	MUST(pipe && fgets(line, sizeof(line), pipe) && pclose(pipe) == 0);
	fputs(line, stdout);
	MUST(execv("/no/such/program", arguments) == -1 && errno == ENOENT);
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
	siglongjmp(way_out, number);
}

/* As a timeout might. */
static void left_shell(void)
{
	char **volatile before = environ;

	signal(SIGUSR1, jump_out);
	if (!sigsetjmp(way_out, 1))
		MUST(system("kill -USR1 $PPID") == -2);
	MUST(environ == before);
	CHECK(malloc, NULL, SIZE);
}

/* Nothing touches these blocks but the allocator. */
static void inside(void)
{
	for (int i = 0; i < 4096; i++)
		by_small(NULL, PAGE / 16);

	void *block = by_malloc(NULL, 16 * PAGE);

	by_small(NULL, PAGE / 16);
	by_other_malloc(NULL, LARGE);
	by_realloc(block, 20 * PAGE);
}

static void one(void)
{
	CHECK(malloc, NULL, SIZE);
}

/* Nothing can be read above its stack. */
static void coroutine(void)
{
#ifdef __GLIBC__
	char *stack = fresh_pages(17);
	ucontext_t back, own;

	MUST(mprotect(stack + 16 * PAGE, PAGE, PROT_NONE) == 0 && getcontext(&own) == 0);
	own.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 16 * PAGE };
	own.uc_link = &back;
	makecontext(&own, one, 0);
	MUST(swapcontext(&back, &own) == 0);
#endif
}

/* Many times what the channel holds. */
static void flood(void)
{
	for (int i = 0; i < 20000; i++)
		free(by_other_malloc(NULL, SIZE));
}

/* The tracer is stopped meanwhile, so the free can't be told of. */
static void unheard(void)
{
	void *block = CHECK(mmap, NULL, SIZE);

	await_tracer();
	flood();
	MUST(munmap(block, SIZE) == 0 && map_unseen(block, SIZE) == block);
	expect(block, "-", 0);
	await_tracer();
}

/* What the library would call is now fatal. */
static void sandboxed(void)
{
	/* musl-gcc lacks the kernel's headers. */
	enum { LOAD = 0x20, IF_EQUAL = 0x15, RETURN = 6, ALLOW = 0x7fff0000, FILTER = 2 };
	const struct rule {
		uint16_t code;
		uint8_t if_true, if_false;
		uint32_t value;
	} rules[] = { { .code = LOAD },
		      { IF_EQUAL, 0, 1, SYS_futex },
		      { .code = RETURN },
		      { RETURN, 0, 0, ALLOW } };
	const struct {
		unsigned short count;
		const struct rule *rules;
	} filter = { 4, rules };

	/* This only asks whether the kernel has them. */
	prctl(PR_SET_SECCOMP, FILTER, NULL, 0, 0);

	void *block = CHECK(malloc, NULL, SIZE);

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	if (prctl(PR_SET_SECCOMP, FILTER, &filter, 0, 0) != 0)
		_exit(77);
	free(block);
	flood();
	expect(by_other_malloc(NULL, SIZE), "-", 0);
}

/* As a stray pointer might. */
static void scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	unsigned long start = 0, end = 0;

	while (!end && fgets(line, sizeof(line), maps))
		if (strstr(line, "allocations-channel"))
			MUST(sscanf(line, "%lx-%lx", &start, &end) == 2);
	MUST(end);
	/* Small numbers make slots full and actions valid. The first words would only delay. */
	for (uint32_t *next = (uint32_t *)start + 8; next < (uint32_t *)end; next++) {
		const uint32_t choices[] = {
			0, 0, 1, 2, 5, 0x02020202, (uint32_t)getpid(), (uint32_t)random()
		};

		*next = choices[random() % 8];
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = { { "calls", every_call },
		       { "mappings", mappings },
		       { "freed", freed },
		       { "threads", threads },
		       { "forks", forks },
		       { "inside", inside },
		       { "one", one },
		       { "coroutine", coroutine },
		       { "flood", flood },
		       { "unheard", unheard },
		       { "scribble", scribble },
		       { "await", await_tracer },
		       { "sandboxed", sandboxed },
		       { "left", left_shell } };

	without_huge_pages();
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "execs") == 0)
			execs(argv[0]);
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (strcmp(argv[i], scenes[j].name) == 0)
				scenes[j].run();
	}
	fflush(stdout);
	_exit(0);
}
