/* The CRC-32 of zlib and .gnu_debuglink. zlib itself is optional, and recordings need this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Continues `crc`, which starts at 0. */
static inline uint32_t crc32_add(uint32_t crc, const uint8_t *bytes, size_t size)
{
	static _Thread_local uint32_t table[256];

	for (uint32_t i = 1; !table[255]; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	crc = ~crc;
	for (size_t i = 0; i < size; i++)
		crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
	return ~crc;
}
