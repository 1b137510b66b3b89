#include "format/ctf/catalog.h"

#include <zstd.h>

/* CTF parsers are slow on long strings. */
enum { PART_BYTES = 4000 };

struct error *ctf_catalog_pack(const struct buffer *records, struct buffer *metadata)
{
	static const char digits[] = "0123456789abcdef";

	if (records->size > MAX_CTF_CATALOG_BYTES)
		return error_remedy(
			error_new("the names and stacks pass a CTF trace's limit of %s",
				  show_size(MAX_CTF_CATALOG_BYTES).text),
			"export fewer faults with --filter, or shorter stacks with --max-stack");

	size_t size = ZSTD_compressBound(records->size);
	AUTO_FREE uint8_t *packed = memory_zeroed(1, size);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (!context)
		return error_new("cannot compress: out of memory");
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size = ZSTD_compress2(context, packed, size, records->bytes, records->size);
	ZSTD_freeCCtx(context);
	if (ZSTD_isError(size))
		return error_new("cannot compress: %s", ZSTD_getErrorName(size));
	for (size_t start = 0; start < size; start += PART_BYTES) {
		buffer_format(metadata, "\t" CTF_CATALOG_KEY "%zu = \"", start / PART_BYTES);
		for (size_t i = start; i < MIN(size, start + PART_BYTES); i++) {
			buffer_char(metadata, digits[packed[i] >> 4]);
			buffer_char(metadata, digits[packed[i] & 0xf]);
		}
		buffer_text(metadata, "\";\n");
	}
	return NULL;
}

bool ctf_catalog_unpack(const struct buffer *text, struct buffer *records)
{
	AUTO_BUFFER packed = { 0 };

	for (struct reader pairs = reader_over(text->bytes, text->size); pairs.left;) {
		struct reader pair = reader_slice(&pairs, 2);

		buffer_char(&packed, (char)reader_digits(&pair, 16));
		if (pair.failed || pair.left)
			return false;
	}

	uint64_t size = ZSTD_getFrameContentSize(buffer_string(&packed), packed.size);

	if (size > MAX_CTF_CATALOG_BYTES)
		return false;
	records->size = ZSTD_decompress(buffer_room(records, (size_t)size), (size_t)size,
					packed.bytes, packed.size);
	return records->size == size;
}
