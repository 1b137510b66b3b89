/*
 * The cursor through which all outside bytes are read. A read past the end gives zeros and sets
 * `failed` for good, so a parser reads a whole structure and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct reader {
	const uint8_t *next;
	size_t left;
	bool swapped; /* Numbers are in the other byte order than this machine's. */
	bool failed;
};

static inline struct reader reader_over(const void *bytes, size_t size)
{
	return (struct reader){ .next = bytes, .left = size };
}

static inline void reader_fail(struct reader *reader)
{
	reader->failed = true;
	reader->left = 0;
}

/* The next `size` bytes, not aligned, or NULL. */
static inline const void *reader_bytes(struct reader *reader, uint64_t size)
{
	const uint8_t *bytes = reader->next;

	if (__builtin_expect(size > reader->left, 0)) {
		reader_fail(reader);
		return NULL;
	}
	if (size) {
		reader->next += size;
		reader->left -= (size_t)size;
	}
	return bytes;
}

static inline void reader_skip(struct reader *reader, uint64_t size)
{
	reader_bytes(reader, size);
}

/* A reader over the next `size` bytes. It has failed already if they aren't there. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
	const void *bytes = reader_bytes(reader, size);

	return (struct reader){ bytes, reader->failed ? 0 : (size_t)size, reader->swapped,
				reader->failed };
}

/* The same for `count` items, safe against overflow. */
static inline struct reader reader_array(struct reader *reader, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	return reader_slice(reader,
			    __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline void reader_copy(struct reader *reader, void *to, size_t size)
{
	const void *bytes = reader_bytes(reader, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

static inline uint8_t reader_u8(struct reader *reader)
{
	uint8_t value;

	reader_copy(reader, &value, sizeof(value));
	return value;
}

static inline uint16_t reader_u16(struct reader *reader)
{
	uint16_t value;

	reader_copy(reader, &value, sizeof(value));
	return reader->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t reader_u32(struct reader *reader)
{
	uint32_t value;

	reader_copy(reader, &value, sizeof(value));
	return reader->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t reader_u64(struct reader *reader)
{
	uint64_t value;

	reader_copy(reader, &value, sizeof(value));
	return reader->swapped ? __builtin_bswap64(value) : value;
}

/* Unsigned LEB128. */
static inline uint64_t reader_varint(struct reader *reader)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = reader_u8(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	reader_fail(reader);
	return 0;
}

/* A string that ends within the bytes, or "". */
static inline const char *reader_string(struct reader *reader)
{
	const uint8_t *end = reader->left ? memchr(reader->next, 0, reader->left) : NULL;

	if (!end) {
		reader_fail(reader);
		return "";
	}
	return reader_bytes(reader, (uint64_t)(end - reader->next) + 1);
}

/* Text: consumes `expected` if it comes next. */
static inline bool reader_accept(struct reader *reader, char expected)
{
	if (!reader->left || *reader->next != (uint8_t)expected)
		return false;
	reader_skip(reader, 1);
	return true;
}

static inline bool reader_accept_text(struct reader *reader, const char *expected)
{
	size_t size = strlen(expected);

	return reader->left >= size && memcmp(reader->next, expected, size) == 0 &&
	       reader_bytes(reader, size);
}

/* Text: the bytes before the next `separator`, or all that is left. The separator is consumed. */
static inline struct reader reader_until(struct reader *reader, char separator)
{
	const uint8_t *end = reader->left ? memchr(reader->next, separator, reader->left) : NULL;
	struct reader part =
		reader_slice(reader, end ? (size_t)(end - reader->next) : reader->left);

	reader_accept(reader, separator);
	return part;
}

/* Text: one or more digits in base 10 or 16. */
static inline uint64_t reader_digits(struct reader *reader, unsigned base)
{
	uint64_t value = 0;
	size_t digits = 0;

	for (; reader->left; reader_skip(reader, 1), digits++) {
		unsigned digit = *reader->next - (unsigned)'0';

		if (digit > 9) {
			digit = (*reader->next | 0x20U) - (unsigned)'a';
			digit = digit < 6 ? digit + 10 : base;
		}
		if (digit >= base)
			break;
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value)) {
			digits = 0;
			break;
		}
	}
	if (!digits)
		reader_fail(reader);
	return digits ? value : 0;
}
