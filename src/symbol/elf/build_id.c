#include "symbol/elf/build_id.h"

#include <elf.h>
#include <stdio.h>

struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id id = { .size = (uint32_t)MIN(size, MAX_BUILD_ID) };

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id build_id_in_notes(struct reader notes)
{
	while (notes.left) {
		uint64_t name_size = reader_u32(&notes);
		uint64_t size = reader_u32(&notes);
		uint32_t type = reader_u32(&notes);
		const char *name = reader_bytes(&notes, (name_size + 3) / 4 * 4);
		const uint8_t *bytes = reader_bytes(&notes, size);

		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			return build_id_of(bytes, (size_t)size);
		reader_skip(&notes, -size % 4);
	}
	return (struct build_id){ 0 };
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, MAX_BUILD_ID) == 0;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

char *build_id_path(const struct build_id *id, const char *folder, const char *suffix)
{
	struct build_id_text hex = build_id_text(id);

	return string_format("%s/.build-id/%.2s/%s%s", folder, hex.text, hex.text + 2, suffix);
}
