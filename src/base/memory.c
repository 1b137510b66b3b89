#include "base/memory.h"

#include "base/memory_cap.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void (*on_exhaustion)(size_t wanted);

void memory_on_exhaustion(void (*handler)(size_t wanted))
{
	on_exhaustion = handler;
}

static _Noreturn void exhausted(size_t wanted)
{
	if (on_exhaustion)
		on_exhaustion(wanted);
	abort();
}

static size_t total_size(size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		exhausted(SIZE_MAX);
	if (!memory_cap_allows(total))
		exhausted(total);
	return total ? total : 1;
}

void *memory_zeroed(size_t count, size_t size)
{
	size_t total = total_size(count, size);
	void *memory = calloc(1, total);

	if (!memory)
		exhausted(total);
	return memory;
}

void *memory_resize(void *old, size_t count, size_t size)
{
	size_t total = total_size(count, size);
	void *memory = realloc(old, total);

	if (!memory)
		exhausted(total);
	return memory;
}

void *memory_copy(const void *bytes, size_t size)
{
	void *copy = memory_resize(NULL, size, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *string_copy(const char *text)
{
	return memory_copy(text, strlen(text) + 1);
}

char *string_vformat(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		exhausted(strlen(format));
	return text;
}

char *string_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = string_vformat(format, arguments);

	va_end(arguments);
	return text;
}
