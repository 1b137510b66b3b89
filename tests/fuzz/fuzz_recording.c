/*
 * A byte that chooses the command, then a recording. No mutation would survive the checksums, so
 * unless it has the magic it is given as plain chunks, which are packed here: each a type, a 16-bit
 * count of faults, and the content. The columns of a chunk of events have NEXT_COLUMN between them.
 */
#include "format/recording/chunks.h"
#include "fuzz.h"

#define NEXT_COLUMN "\n|\n"

static void add_chunk(struct chunk_writer *writer, struct reader plain, struct buffer *file)
{
	enum chunk_type type = (enum chunk_type)reader_u8(&plain);
	uint32_t faults = reader_u8(&plain);
	AUTO_BUFFER content = { 0 };

	faults |= (uint32_t)reader_u8(&plain) << 8;
	while (type == CHUNK_EVENTS && plain.left) {
		struct reader column = fuzz_part(&plain, NEXT_COLUMN);

		buffer_varint(&content, column.left);
		buffer_add(&content, column.next, column.left);
	}
	buffer_add(&content, plain.next, plain.left);
	FUZZ_ASSERT(fuzz_succeeded(chunks_add(writer, type, faults, &content, file)));
}

bool fuzz_input(struct reader input)
{
	uint8_t choice = reader_u8(&input);
	AUTO_BUFFER file = { 0 };

	if (!input.left || *input.next != 0x89) {
		struct chunk_writer writer;

		chunks_begin(&writer, 1, &file);
		while (input.left)
			add_chunk(&writer, fuzz_part(&input, NEXT_PART), &file);
		chunk_writer_free(&writer);
		input = reader_over(file.bytes, file.size);
	}
	fuzz_write("input", input);
	return fuzz_run_reader(choice, "input");
}
