#include "format/recording/chunks.h"

#include "base/crc32.h"

#define MAX_STORED_BYTES (MAX_CHUNK_BYTES + MIB)

enum { DEFAULT_LEVEL = 1 };
enum { FILE_HEADER_SIZE = 12, CHUNK_HEADER_SIZE = 32, CHECKED_SIZE = 28, SEARCH_STEP = 64 * 1024 };

static const uint8_t magic[8] = { 0x89, 'P', 'G', 'F', 'L', 'T', '\r', '\n' };
static const uint8_t marker[4] = { 0xf7, 'P', 'G', 'C' };

static void add_little_endian(struct buffer *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_char(out, (char)(value >> 8 * i));
}

static struct reader little_endian(const void *bytes, size_t size)
{
	return (struct reader){ bytes, size, HOST_IS_BIG_ENDIAN, false };
}

void chunks_begin(struct chunk_writer *writer, int level, struct buffer *out)
{
	*writer = (struct chunk_writer){ .compressor = ZSTD_createCCtx(),
					 .level = level ?: DEFAULT_LEVEL };
	buffer_add(out, magic, sizeof(magic));
	add_little_endian(out, RECORDING_VERSION, 4);
}

/* The frame is in place, after a gap for the header, and there is room for a spare copy. */
static void seal(struct chunk_writer *writer, uint32_t type, uint32_t faults, size_t stored,
		 struct buffer *out)
{
	const char *header = out->bytes + out->size;

	buffer_add(out, marker, sizeof(marker));
	add_little_endian(out, type, 4);
	add_little_endian(out, ++writer->sequence, 4);
	add_little_endian(out, stored, 4);
	add_little_endian(out, faults, 4);
	add_little_endian(out, writer->faults, 8);
	add_little_endian(out, crc32_add(0, (const uint8_t *)header, CHECKED_SIZE), 4);
	out->size += stored;
	writer->faults += faults;
	/* Every later chunk may depend on this one, so it gets a spare copy. */
	if (type == CHUNK_DEFINITIONS || type == CHUNK_PART)
		buffer_add(out, header, CHUNK_HEADER_SIZE + stored);
}

struct error *chunks_add(struct chunk_writer *writer, enum chunk_type type, uint32_t faults,
			 const struct buffer *content, struct buffer *out)
{
	size_t bound = ZSTD_compressBound(content->size);

	if (content->size > MAX_CHUNK_BYTES)
		return error_new("a chunk of %s is over the format's limit of %s",
				 show_size(content->size).text, show_size(MAX_CHUNK_BYTES).text);
	if (!writer->compressor)
		return error_new("cannot compress the recording: out of memory");

	/* Room for all of it now, so that `header` stays where it is. */
	char *header = buffer_room(out, 2 * (CHUNK_HEADER_SIZE + bound));

	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, writer->level);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);

	size_t stored = ZSTD_compress2(writer->compressor, header + CHUNK_HEADER_SIZE, bound,
				       content->bytes, content->size);

	if (ZSTD_isError(stored))
		return error_new("cannot compress the recording: %s", ZSTD_getErrorName(stored));
	seal(writer, type, faults, stored, out);
	return NULL;
}

void chunk_writer_free(struct chunk_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
}

bool chunks_recognise(const struct input *input)
{
	return input->head_size &&
	       !memcmp(input->head, magic, MIN(input->head_size, sizeof(magic)));
}

static size_t held(const struct chunk_reader *reader)
{
	return reader->window.size - reader->used;
}

static const uint8_t *next_byte(const struct chunk_reader *reader)
{
	return (const uint8_t *)reader->window.bytes + reader->used;
}

/* Reads until `wanted` bytes are held or the input ends, and no further: it may be a live pipe. */
static struct error *hold(struct chunk_reader *reader, size_t wanted)
{
	size_t kept = held(reader);
	size_t got;

	if (kept >= wanted)
		return NULL;
	/* Compact only now, or a run of false headers would each move all the bytes they claim. */
	if (reader->used >= kept) {
		if (kept)
			memmove(reader->window.bytes, next_byte(reader), kept);
		reader->window.size = kept;
		reader->used = 0;
	}
	TRY(input_read(reader->input, buffer_room(&reader->window, wanted - kept), wanted - kept,
		       &got));
	reader->window.size += got;
	return NULL;
}

struct error *chunks_open(struct chunk_reader *reader, struct input *input)
{
	*reader = (struct chunk_reader){ .input = input, .decompressor = ZSTD_createDCtx() };
	if (!reader->decompressor)
		return error_new("cannot read %s: out of memory", input->path);
	TRY(hold(reader, FILE_HEADER_SIZE));

	struct reader header = little_endian(next_byte(reader), held(reader));

	reader_skip(&header, sizeof(magic));

	uint32_t version = reader_u32(&header);

	if (header.failed)
		return error_remedy(
			error_new("%s is a recording cut short within its first %d bytes",
				  input->path, FILE_HEADER_SIZE),
			"copy it again, or record again");
	if (version > RECORDING_VERSION)
		return error_remedy(
			error_new(
				"%s is in format version %u, and this pgflt reads up to version %d",
				input->path, version, RECORDING_VERSION),
			"open it with a newer pgflt");
	if (!version)
		return error_new("%s is damaged: there is no format version 0", input->path);
	reader->used = FILE_HEADER_SIZE;
	return NULL;
}

static bool parse_header(const uint8_t *bytes, struct chunk *chunk, size_t *stored)
{
	struct reader header = little_endian(bytes, CHUNK_HEADER_SIZE);

	if (memcmp(reader_bytes(&header, sizeof(marker)), marker, sizeof(marker)) != 0)
		return false;
	chunk->type = reader_u32(&header);
	chunk->sequence = reader_u32(&header);
	*stored = reader_u32(&header);
	chunk->faults = reader_u32(&header);
	chunk->faults_before = reader_u64(&header);
	return reader_u32(&header) == crc32_add(0, bytes, CHECKED_SIZE) && chunk->type &&
	       *stored <= MAX_STORED_BYTES && chunk->faults <= MAX_CHUNK_FAULTS &&
	       chunk->faults_before < INT64_MAX;
}

void chunks_add_copy(struct chunk_writer *writer, const void *chunk, struct buffer *out)
{
	struct chunk header = { 0 };
	size_t stored = 0;

	parse_header(chunk, &header, &stored);
	memcpy(buffer_room(out, 2 * (CHUNK_HEADER_SIZE + stored)), chunk,
	       CHUNK_HEADER_SIZE + stored);
	seal(writer, header.type, header.faults, stored, out);
}

static bool decompress(struct chunk_reader *reader, const uint8_t *bytes, size_t stored)
{
	unsigned long long size = ZSTD_getFrameContentSize(bytes, stored);

	/* zstd's values for "unknown" and "error" are above the limit too. */
	if (size > MAX_CHUNK_BYTES)
		return false;
	reader->unpacked_bytes += size;
	reader->content.size = 0;

	char *room = buffer_room(&reader->content, (size_t)size);

	reader->content.size = (size_t)size;
	return ZSTD_decompressDCtx(reader->decompressor, room, (size_t)size, bytes, stored) == size;
}

/* Moves on to the next byte that could begin a chunk. Damage may have changed lengths too. */
static struct error *skip_damage(struct chunk_reader *reader)
{
	if (held(reader) <= CHUNK_HEADER_SIZE)
		TRY(hold(reader, SEARCH_STEP));

	const uint8_t *found = memchr(next_byte(reader) + 1, marker[0], held(reader) - 1);
	size_t skipped = found ? (size_t)(found - next_byte(reader)) : held(reader);

	reader->used += skipped;
	reader->damaged_bytes += skipped;
	return NULL;
}

struct error *chunks_next(struct chunk_reader *reader, struct chunk *chunk, struct reader *content)
{
	/* Where the input first ended in mid-chunk, or bytes went missing. */
	uint64_t damaged_before_cut = UINT64_MAX;
	size_t stored;

	for (;;) {
		TRY(input_check_unpacked(reader->input->path, reader->input->position,
					 reader->unpacked_bytes));
		TRY(hold(reader, CHUNK_HEADER_SIZE));
		if (held(reader) < CHUNK_HEADER_SIZE)
			break;
		if (!parse_header(next_byte(reader), chunk, &stored)) {
			TRY(skip_damage(reader));
			continue;
		}
		reader->faults = MAX(reader->faults, chunk->faults_before + chunk->faults);
		TRY(hold(reader, CHUNK_HEADER_SIZE + stored));

		bool is_whole = held(reader) >= CHUNK_HEADER_SIZE + stored;

		if (!is_whole)
			damaged_before_cut = MIN(damaged_before_cut, reader->damaged_bytes);
		reader->content.size = 0;
		if (!is_whole ||
		    !((reader->skips_events && chunk->type == CHUNK_EVENTS) ||
		      decompress(reader, next_byte(reader) + CHUNK_HEADER_SIZE, stored))) {
			TRY(skip_damage(reader));
			continue;
		}
		reader->used += CHUNK_HEADER_SIZE + stored;
		damaged_before_cut = UINT64_MAX;
		if (chunk->sequence <= reader->sequence)
			continue;
		reader->missing_chunks += chunk->sequence - reader->sequence - 1;
		reader->sequence = chunk->sequence;
		*content = reader_over(reader->content.bytes, reader->content.size);
		return NULL;
	}
	damaged_before_cut = MIN(damaged_before_cut, reader->damaged_bytes);
	reader->cut_bytes += reader->damaged_bytes - damaged_before_cut + held(reader);
	reader->damaged_bytes = damaged_before_cut;
	reader->used = reader->window.size;
	*chunk = (struct chunk){ 0 };
	return NULL;
}

struct error *chunks_more(struct chunk_reader *reader, bool *more)
{
	TRY(hold(reader, 1));
	*more = held(reader) > 0;
	return NULL;
}

void chunk_reader_free(struct chunk_reader *reader)
{
	ZSTD_freeDCtx(reader->decompressor);
	buffer_free(&reader->window);
	buffer_free(&reader->content);
}
