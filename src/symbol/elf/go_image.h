/* Finds Go's table of functions in a file, and the addresses that its offsets count from. */
#pragma once

#include "base/reader.h"
#include "symbol/elf/layout.h"

/* A table begins with one of these, from the release that it is named for. */
#define GO_1_16 UINT32_C(0xfffffffa)
#define GO_1_18 UINT32_C(0xfffffff0)
#define GO_1_20 UINT32_C(0xfffffff1)

struct go_image {
	VECTOR(struct segment) sections;
	uint8_t *bytes;
	struct reader table; /* Over `bytes`. Its pointers hold the object's own addresses. */
	uint32_t version;
	uint8_t instruction_size;
	uint8_t word_size;
	uint64_t code_start; /* These two are 0 before Go 1.18, which has addresses instead. */
	uint64_t data_start;
	uint64_t code_end; /* Or 0. */
};

bool go_image_read(int fd, struct go_image *image);
/* Reads at one of the object's own addresses. */
bool go_image_read_at(const struct go_image *image, int fd, uint64_t address, void *bytes,
		      size_t size);
void go_image_free(struct go_image *image);

static inline uint64_t go_word(const struct go_image *image, struct reader *reader)
{
	return image->word_size == sizeof(uint64_t) ? reader_u64(reader) : reader_u32(reader);
}
