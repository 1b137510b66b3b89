#include "format/recording/part.h"

#include "base/hash.h"

enum { TAIL_BYTES = 2048 }; /* Far more than a part's last three chunks take. */

uint64_t part_new_series(void)
{
	return hash_word(clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40) | 1;
}

/* A loss that reaches in from before, or that only the last totals show, can't be shared out. */
static uint64_t lost_in(const struct trace *trace, struct stretch stretch)
{
	const struct tally *from = stretch.from, *to = stretch.to;
	bool has_unplaced = (from->now_ns && from->lost_until_ns > from->now_ns) ||
			    (stretch.ends_run && trace->totals.lost > to->lost);

	if (stretch.ends_run && !from->now_ns)
		return trace->totals.lost;
	return has_unplaced || to->unsized_losses > from->unsized_losses ? UNMEASURED
									 : to->lost - from->lost;
}

struct record part_description(struct trace *trace, struct stretch stretch)
{
	const struct tally *from = stretch.from;
	struct record record = dictionary_info_record(trace);
	bool has_loss = stretch.to->losses > from->losses || lost_in(trace, stretch);

	record.flags_and_gaps |= GAP_WINDOW | (has_loss ? GAP_LOST : 0U);
	if (!has_loss && (from->now_ns || !stretch.ends_run))
		record.flags_and_gaps &= ~(uint32_t)GAP_LOST;
	if (!from->now_ns)
		return record;
	record.flags_and_gaps &= ~(uint32_t)TRACE_FROM_EXEC;
	if (record.info.wall_clock_ns)
		record.info.wall_clock_ns += from->now_ns - record.info.start_ns;
	record.info.start_ns = from->now_ns;
	return record;
}

struct record part_totals(const struct trace *trace, struct stretch stretch)
{
	struct record record = { RECORD_TOTALS,
				 .running = { stretch.to->left_out, stretch.to->now_ns } };
	struct totals *totals = &record.running.totals;

	totals_add(totals, &stretch.from->left_out, -1);
	totals->lost = lost_in(trace, stretch);
	/* The kernel's counters are read only at the ends of the run. */
	totals->kernel_count = totals->kernel_major = UNMEASURED;
	return record;
}

struct error *part_put(const struct part *part, struct encoder *encoder, struct buffer *out)
{
	const uint64_t numbers[] = { part->series,	    part->number,   part->earliest_ns,
				     part->is_last,	    part->lost + 1, part->kernel_count + 1,
				     part->kernel_major + 1 };

	encoder->content.size = 0;
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_varint(&encoder->content, numbers[i]);
	return chunks_add(&encoder->chunks, CHUNK_PART, 0, &encoder->content, out);
}

void part_parse(struct reader content, struct part *part)
{
	struct part read;

	read.series = reader_varint(&content);
	read.number = reader_varint(&content);
	read.earliest_ns = reader_varint(&content);
	read.is_last = reader_varint(&content);
	read.lost = reader_varint(&content) - 1;
	read.kernel_count = reader_varint(&content) - 1;
	read.kernel_major = reader_varint(&content) - 1;
	if (!content.failed && read.series)
		*part = read;
}

struct past {
	struct sink sink;
	struct encoder *encoder;
	struct buffer *out;
};

static struct error *put_chunks(const struct past *past)
{
	TRY(encoder_put_definitions(past->encoder, past->out));
	return encoder_put_events(past->encoder, NULL, past->out);
}

static struct error *add_past(struct sink *sink, const struct notice *notice)
{
	const struct past *past = CONTAINER_OF(sink, struct past, sink);

	return encoder_add_notice(past->encoder, notice) ? put_chunks(past) : NULL;
}

struct error *part_put_past(const struct code_maps *maps, uint64_t step, struct encoder *encoder,
			    struct buffer *out)
{
	struct past past = { { .notice = add_past }, encoder, out };

	TRY(code_maps_repeat(maps, step, &past.sink));
	return put_chunks(&past);
}

/* A part says what it is before its first fault, and again, with all it knows, after its last. */
static struct error *look_from(struct input input, uint64_t position, struct part *part)
{
	CLEANUP(chunk_reader_free) struct chunk_reader chunks = { 0 };
	struct reader content;
	struct chunk chunk;

	input.position = 0;
	TRY(chunks_open(&chunks, &input));
	input.position = MAX(input.position, position);
	do {
		TRY(chunks_next(&chunks, &chunk, &content));
		if (chunk.type == CHUNK_PART)
			part_parse(content, part);
	} while (chunk.type && (position || (!chunk.faults && !part->series)));
	return NULL;
}

struct error *part_find(const struct input *input, struct part *part)
{
	struct part closing = { 0 };

	*part = (struct part){ 0 };
	TRY(look_from(*input, 0, part));
	TRY(look_from(*input, input->size > TAIL_BYTES ? input->size - TAIL_BYTES : 1, &closing));
	/* Another recording may have been appended. */
	if (closing.series == part->series && closing.number == part->number)
		*part = closing;
	return NULL;
}
