/* The code that ran. A hardware trace holds only the decisions, so it is followed through this. */
#pragma once

#include "trace/trace.h"

struct image_part {
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	int fd;
};

/* Start with `trace`, and zeros. Where parts overlap, the one added first is read. */
struct coresight_image {
	struct trace *trace;
	VECTOR(struct image_part) parts;
	VECTOR(int) fds;
	bool sought_vmlinux;
	struct image_block *blocks;
};

/* These two take the descriptor. */
void coresight_image_add_dump(struct coresight_image *image, struct image_part part);
/* False if it isn't an ELF file. */
bool coresight_image_add_elf(struct coresight_image *image, int fd, uint64_t shift);
/* Gives how many bytes there were; vmlinux is looked for where the parts have none. */
uint32_t coresight_image_read(struct coresight_image *image, uint64_t address, uint32_t size,
			      uint8_t *bytes);
void coresight_image_free(struct coresight_image *image);
