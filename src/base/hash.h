#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t word)
{
	word = (word ^ word >> 32) * 0x9e3779b97f4a7c15ULL;
	word = (word ^ word >> 29) * 0xd6e8feb86659fd93ULL;
	return word ^ word >> 32;
}

/* For tables in memory only: the value depends on the machine's byte order. */
static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	const char *next = bytes;
	uint64_t hash = size;
	uint64_t word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	for (word = 0; size; size--)
		word = word << 8 | (uint8_t)*next++;
	return hash_word(hash ^ word);
}
