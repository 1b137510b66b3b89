/* Growable bytes, with the appenders that formatting a line per fault needs. */
#pragma once

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

struct buffer {
	char *bytes;
	size_t size;
	size_t capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer

void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

/* Where `extra` more bytes may be written. The caller adds what it wrote to `size`. */
static inline char *buffer_room(struct buffer *buffer, size_t extra)
{
	if (__builtin_expect(extra >= buffer->capacity - buffer->size || !buffer->bytes, 0))
		buffer_grow(buffer, extra);
	return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_room(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void buffer_char(struct buffer *buffer, char c)
{
	*buffer_room(buffer, 1) = c;
	buffer->size++;
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

/* The contents as a C string, valid until the buffer next changes. */
static inline char *buffer_string(struct buffer *buffer)
{
	*buffer_room(buffer, 1) = '\0';
	return buffer->bytes;
}

void buffer_repeat(struct buffer *buffer, char c, size_t count);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
/* Right-aligned in at least `width` columns of `pad`. */
void buffer_padded(struct buffer *buffer, uint64_t value, unsigned width, char pad);
/* Lower case, with "0x". */
void buffer_hex(struct buffer *buffer, uint64_t value);
/* Unsigned LEB128. */
void buffer_varint(struct buffer *buffer, uint64_t value);

static inline void buffer_decimal(struct buffer *buffer, uint64_t value)
{
	buffer_padded(buffer, value, 0, ' ');
}
