#include "format/coresight/image.h"

#include "base/file.h"
#include "symbol/names.h"

enum { BLOCK_BYTES = 1024, CACHED_BLOCKS = 1024 };

struct image_block {
	uint64_t start;
	uint32_t size;
	uint8_t bytes[BLOCK_BYTES];
};

void coresight_image_add_dump(struct coresight_image *image, struct image_part part)
{
	VECTOR_PUSH(&image->fds, part.fd);
	VECTOR_PUSH(&image->parts, part);
}

bool coresight_image_add_elf(struct coresight_image *image, int fd, uint64_t shift)
{
	CLEANUP(layout_free) struct layout layout = { 0 };

	VECTOR_PUSH(&image->fds, fd);
	if (!layout_read(fd, &layout))
		return false;
	VECTOR_EACH(segment, &layout.segments)
		VECTOR_PUSH(&image->parts,
			    (struct image_part){ segment->address + shift, segment->file_size,
						 segment->file_offset, fd });
	return true;
}

static const struct image_part *part_at(const struct coresight_image *image, uint64_t address)
{
	VECTOR_EACH(part, &image->parts)
		if (address - part->start < part->size)
			return part;
	return NULL;
}

static const struct image_part *find_part(struct coresight_image *image, uint64_t address)
{
	const struct image_part *part = part_at(image, address);
	uint64_t shift;

	if (part || image->sought_vmlinux)
		return part;
	image->sought_vmlinux = true;

	int fd = names_open_kernel_image(image->trace->names, &shift);

	return fd >= 0 && coresight_image_add_elf(image, fd, shift) ? part_at(image, address)
								    : NULL;
}

static void fill(struct coresight_image *image, struct image_block *block, uint64_t address)
{
	const struct image_part *part = find_part(image, address);

	block->size = 0;
	if (!part)
		return;
	block->start = address - MIN(address % BLOCK_BYTES, address - part->start);

	uint64_t skipped = block->start - part->start;
	uint32_t size =
		(uint32_t)MIN(BLOCK_BYTES - block->start % BLOCK_BYTES, part->size - skipped);

	if (file_read_at(part->fd, part->file_offset + skipped, block->bytes, size))
		block->size = size;
}

uint32_t coresight_image_read(struct coresight_image *image, uint64_t address, uint32_t size,
			      uint8_t *bytes)
{
	uint32_t done = 0;

	if (!image->blocks)
		image->blocks = memory_zeroed(CACHED_BLOCKS, sizeof(*image->blocks));
	while (done < size) {
		struct image_block *block = &image->blocks[address / BLOCK_BYTES % CACHED_BLOCKS];

		if (address - block->start >= block->size)
			fill(image, block, address);
		if (address - block->start >= block->size)
			break;

		uint32_t skipped = (uint32_t)(address - block->start);
		uint32_t step = MIN(size - done, block->size - skipped);

		memcpy(bytes + done, block->bytes + skipped, step);
		done += step;
		address += step;
	}
	return done;
}

void coresight_image_free(struct coresight_image *image)
{
	VECTOR_EACH(fd, &image->fds)
		cleanup_close(fd);
	VECTOR_FREE(&image->fds);
	VECTOR_FREE(&image->parts);
	free(image->blocks);
}
