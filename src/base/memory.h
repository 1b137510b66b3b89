/* Allocation that cannot fail. Check a size that comes from outside against a limit first. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index, first_argument) \
	__attribute__((format(printf, format_index, first_argument)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The handler must not return. Without one, running out of memory aborts. */
void memory_on_exhaustion(void (*handler)(size_t wanted));

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *string_copy(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *string_format(const char *format, ...);
__attribute__((returns_nonnull))
PRINTF_LIKE(1, 0) char *string_vformat(const char *format, va_list arguments);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)

/* Takes a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
