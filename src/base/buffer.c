#include "base/buffer.h"

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->capacity = MAX(buffer->size + extra + 64, buffer->capacity * 2);
	buffer->bytes = memory_resize(buffer->bytes, buffer->capacity, 1);
}

void buffer_repeat(struct buffer *buffer, char c, size_t count)
{
	memset(buffer_room(buffer, count), c, count);
	buffer->size += count;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	buffer_text(buffer, text);
}

void buffer_padded(struct buffer *buffer, uint64_t value, unsigned width, char pad)
{
	enum { MAX_DIGITS = 20 };
	unsigned digits = 1;

	for (uint64_t power = 10; digits < MAX_DIGITS && value >= power; power *= 10)
		digits++;
	width = MAX(width, digits);

	char *start = buffer_room(buffer, width);
	char *end = start + width;

	for (; digits; digits--, value /= 10)
		*--end = (char)('0' + value % 10);
	while (end > start)
		*--end = pad;
	buffer->size += width;
}

void buffer_hex(struct buffer *buffer, uint64_t value)
{
	unsigned digits = (67U - (unsigned)__builtin_clzll(value | 1)) / 4;
	char *start = buffer_room(buffer, digits + 2);

	start[0] = '0';
	start[1] = 'x';
	for (unsigned i = digits; i; i--, value >>= 4)
		start[i + 1] = "0123456789abcdef"[value & 15];
	buffer->size += digits + 2;
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
	char *start = buffer_room(buffer, 10);
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		start[size++] = (char)(value | 0x80);
	start[size++] = (char)value;
	buffer->size += size;
}
