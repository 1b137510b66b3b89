#include "format/perf_data/stream.h"

#include "format/input.h"

#include <errno.h>

enum { READ_SIZE = 128 * 1024, ZSTD_BLOCK_HEADER_BYTES = 3 };

static size_t window_left(const struct stream_window *window)
{
	return window->buffer.size - window->taken;
}

/* Drops what was taken, and gives room for READ_SIZE more. */
static char *window_room(struct stream_window *window)
{
	size_t left = window_left(window);

	if (left && window->taken)
		memmove(window->buffer.bytes, window->buffer.bytes + window->taken, left);
	window->buffer.size = left;
	window->taken = 0;
	return buffer_room(&window->buffer, READ_SIZE);
}

/* False unless the window holds a whole record. */
static inline bool window_take(struct perf_data_stream *stream, struct stream_window *window,
			       struct perf_data_item *item)
{
	if (window_left(window) < PERF_HEADER_SIZE)
		return false;

	struct reader reader = { (uint8_t *)window->buffer.bytes + window->taken,
				 window_left(window), stream->swapped };

	item->bytes = reader.next;
	if (!perf_record_next(&reader, &item->record)) {
		/* No record is this long, so its size was one that no record has. */
		stream->is_untidy |= window_left(window) > UINT16_MAX;
		return false;
	}
	item->size = PERF_HEADER_SIZE + item->record.body.left;
	window->taken += item->size;
	return true;
}

/* Takes whatever has come, so that a pipe from a running perf is shown as it goes. */
static struct error *read_more(struct perf_data_stream *stream, bool *ended)
{
	size_t wanted = (size_t)MIN(READ_SIZE, stream->end - stream->offset);
	char *room = window_room(&stream->plain);
	ssize_t got;

	do
		got = stream->is_seekable ? pread(stream->fd, room, wanted, (off_t)stream->offset)
					  : read(stream->fd, room, wanted);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		return error_errno(errno, "cannot read %s", stream->path);
	stream->plain.buffer.size += (size_t)got;
	stream->offset += (size_t)got;
	*stream->progress += (size_t)got;
	*ended = !got;
	return NULL;
}

/* One zstd stream runs through all the compressed records of a file. */
static void begin_unpacking(struct perf_data_stream *stream, const struct perf_record *record)
{
	struct reader body = record->body;

	if (record->type == RECORD_COMPRESSED2)
		body = reader_slice(&body, reader_u64(&body));
	stream->unpacker = stream->unpacker ?: ZSTD_createDCtx();
	stream->is_untidy |= body.failed || !stream->unpacker;
	stream->packed = (ZSTD_inBuffer){ body.next, body.left, 0 };
	stream->may_unpack_more = true;
}

static void unpack_more(struct perf_data_stream *stream)
{
	ZSTD_outBuffer out = { window_room(&stream->unpacked), READ_SIZE, 0 };
	size_t wanted = ZSTD_decompressStream(stream->unpacker, &out, &stream->packed);

	stream->is_untidy |= ZSTD_isError(wanted) != 0;
	stream->is_within_block = wanted > ZSTD_BLOCK_HEADER_BYTES;
	stream->unpacked.buffer.size += out.pos;
	stream->unpacked_bytes += out.pos;
	stream->may_unpack_more = stream->packed.pos < stream->packed.size || out.pos == out.size;
}

static uint64_t payload_size(const struct perf_data_stream *stream,
			     const struct perf_record *record)
{
	struct reader body = record->body;

	if (record->type == RECORD_AUXTRACE)
		return reader_u64(&body);
	return record->type == RECORD_TRACING_DATA && stream->is_pipe_form ? reader_u32(&body) : 0;
}

/* A NULL `payload` skips. */
struct error *perf_data_stream_payload(struct perf_data_stream *stream, size_t limit,
				       struct buffer *payload)
{
	struct stream_window *plain = &stream->plain;

	while (limit && stream->payload_left) {
		bool ended = false;

		if (!window_left(plain))
			TRY(read_more(stream, &ended));
		if (ended) {
			stream->is_untidy = true;
			stream->payload_left = 0;
			break;
		}

		size_t step = (size_t)MIN(MIN(limit, window_left(plain)), stream->payload_left);

		if (payload)
			buffer_add(payload, plain->buffer.bytes + plain->taken, step);
		plain->taken += step;
		stream->payload_left -= step;
		stream->good_until += step;
		limit -= step;
	}
	return NULL;
}

struct error *perf_data_stream_next(struct perf_data_stream *stream, struct perf_data_item *item)
{
	while (stream->payload_left)
		TRY(perf_data_stream_payload(stream, SIZE_MAX, NULL));
	for (bool ended = false; !stream->is_untidy;) {
		if (stream->unpacker && window_take(stream, &stream->unpacked, item)) {
			item->fd = -1;
			item->offset = 0;
			return NULL;
		}
		if (stream->may_unpack_more) {
			TRY(input_check_unpacked(stream->path, *stream->progress,
						 stream->unpacked_bytes));
			unpack_more(stream);
			continue;
		}
		item->offset = stream->good_until = stream->offset - window_left(&stream->plain);
		if (!window_take(stream, &stream->plain, item)) {
			if (ended) {
				stream->is_untidy = stream->is_within_block ||
						    window_left(&stream->plain) ||
						    window_left(&stream->unpacked);
				break;
			}
			TRY(read_more(stream, &ended));
		} else if (item->record.type == RECORD_COMPRESSED ||
			   item->record.type == RECORD_COMPRESSED2) {
			begin_unpacking(stream, &item->record);
		} else {
			item->fd = stream->is_seekable ? stream->fd : -1;
			stream->good_until += item->size;
			stream->payload_left = payload_size(stream, &item->record);
			return NULL;
		}
	}
	item->bytes = NULL;
	return NULL;
}

void perf_data_stream_free(struct perf_data_stream *stream)
{
	buffer_free(&stream->plain.buffer);
	buffer_free(&stream->unpacked.buffer);
	ZSTD_freeDCtx(stream->unpacker);
	stream->unpacker = NULL;
}
