/*
 * System calls and strings without libc, for code that runs inside traced programs: it must leave
 * errno alone, and must not enter whatever else they have preloaded.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

typedef uintptr_t word;

/* Gives the result, or minus an errno. */
static inline long raw_call(long number, word a, word b, word c, word d, word e, word f)
{
#if defined(__x86_64__)
	register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__aarch64__)
	register word x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register word x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
	register long x8 __asm__("x8") = number;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return (long)x0;
#else
	register word r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
	register word r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = f;
	register long r6 __asm__("r6") = number;

	/* r7 may be the frame pointer, which can't be an operand. */
	__asm__ volatile("mov ip, r7; mov r7, r6; svc 0; mov r7, ip"
			 : "+r"(r0)
			 : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
			 : "ip", "memory");
	return (long)r0;
#endif
}

#define RAW_PADDED(number, a, b, c, d, e, f, ...) \
	raw_call(number, (word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(f))
#define RAW(...) RAW_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#ifdef SYS_mmap2
#define RAW_MMAP SYS_mmap2
#define RAW_GETRESUID SYS_getresuid32
#define RAW_GETRESGID SYS_getresgid32
#else
#define RAW_MMAP SYS_mmap
#define RAW_GETRESUID SYS_getresuid
#define RAW_GETRESGID SYS_getresgid
#endif

/* NULL where it fails. */
static inline void *raw_map(size_t size, int protection, int flags, long fd)
{
	enum { LARGEST_ERRNO = 4095 };
	word address = (word)RAW(RAW_MMAP, 0, size, protection, flags, fd, 0);

	return address >= -(word)LARGEST_ERRNO ? NULL : (void *)address;
}

/* The kernel reads the set of signals before it finds that the request is invalid. */
static inline bool raw_is_readable(word address)
{
	return RAW(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* What follows `prefix` in `text`, or NULL. */
static inline const char *raw_after(const char *text, const char *prefix)
{
	for (; *prefix; prefix++)
		if (*text++ != *prefix)
			return NULL;
	return text;
}

static inline bool raw_equal(const char *a, const char *b)
{
	a = raw_after(a, b);
	return a && !*a;
}

static inline size_t raw_length(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

/* Gives the new end. */
static inline char *raw_append(char *end, const char *text)
{
	while ((*end = *text++))
		end++;
	return end;
}
