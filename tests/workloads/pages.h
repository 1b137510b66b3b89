/* Helpers for programs whose page faults are known in advance. */
#pragma once
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define MUST(ok) ((ok) ? (void)0 : (perror(#ok), exit(1)))

#ifdef __clang__
#define KEEP_NAME __attribute__((noinline))
#else
#define KEEP_NAME __attribute__((noipa))
#endif

/* Each defines a function that touches `pages` pages, so that a test can count faults by name. */
#define WRITER(name)                                                         \
	KEEP_NAME void name(volatile char *start, size_t pages, size_t page) \
	{                                                                    \
		for (size_t i = 0; i < pages; i++)                           \
			start[i * page] = 1;                                 \
	}
#define READER(name)                                                         \
	KEEP_NAME void name(volatile char *start, size_t pages, size_t page) \
	{                                                                    \
		for (size_t i = 0; i < pages; i++)                           \
			(void)start[i * page];                               \
	}

static inline char *map_pages(size_t pages, int prot, int flags, int fd)
{
	char *start = (char *)mmap(NULL, pages * PAGE, prot, flags, fd, 0);

	MUST(start != MAP_FAILED);
	return start;
}

/* Untouched anonymous memory that faults once per base page. */
static inline char *fresh_pages(size_t pages)
{
	char *start = map_pages(pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	madvise(start, pages * PAGE, MADV_NOHUGEPAGE);
	return start;
}

static inline long long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints "ready" and blocks until a byte arrives, which gives a tracer time to attach. */
static inline void await_tracer(void)
{
	char byte;

	MUST(write(STDOUT_FILENO, "ready\n", 6) == 6);
	MUST(read(STDIN_FILENO, &byte, 1) == 1);
}
