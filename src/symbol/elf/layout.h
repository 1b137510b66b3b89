/* Where an ELF object's parts lie, in the object's own addresses. */
#pragma once

#include "symbol/elf/build_id.h"

struct segment {
	uint64_t address;
	uint64_t memory_size;
	uint64_t file_offset;
	uint64_t file_size;
	uint32_t flags; /* MAPPING_READ, MAPPING_WRITE and MAPPING_EXEC */
};

struct section {
	uint64_t address;
	uint64_t size;
	string_id name;
};

struct layout {
	VECTOR(struct segment) segments;
	VECTOR(struct section) sections; /* Only those that take up memory. */
	uint32_t build_id_size;
	uint8_t build_id[MAX_BUILD_ID];
};

/*
 * Reads the segments and the build id, without libelf. False if no ELF file begins at `start`. The
 * segments' offsets are in `fd`.
 */
bool layout_read_at(int fd, uint64_t start, struct layout *layout);
/* Where that ELF file ends. */
uint64_t layout_file_end(int fd, uint64_t start);
void layout_free(struct layout *layout);
/* The object's own address for the code at `file_offset`. */
bool layout_code_address(const struct layout *layout, uint64_t file_offset, uint64_t *address);
/* Whether a mapping that begins at `file_offset` may be of a segment. */
bool layout_maps(const struct layout *layout, uint64_t file_offset);
/* NULL between sections. */
const struct section *layout_section(const struct layout *layout, uint64_t address);
bool layout_same_segments(const struct layout *a, const struct layout *b);
struct build_id layout_read_build_id(int fd);
/* The path of a program's dynamic loader, or NULL. The caller frees it. */
char *layout_read_loader(int fd);

static inline bool layout_read(int fd, struct layout *layout)
{
	return layout_read_at(fd, 0, layout);
}

static inline struct build_id layout_build_id(const struct layout *layout)
{
	return build_id_of(layout->build_id, layout->build_id_size);
}
