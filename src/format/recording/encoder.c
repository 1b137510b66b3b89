#include "format/recording/encoder.h"

#include "format/recording/late_names.h"
#include "symbol/jit/generated.h"

#define FULL_LIST_BYTES (256 * KIB)

void encoder_init(struct encoder *encoder, struct trace *trace)
{
	encoder->trace = encoder->dictionary.trace = trace;
	encoder->earliest_ns = UINT64_MAX;
	encoder->full_faults = FULL_CHUNK_FAULTS;
	column_writer_init(&encoder->columns);
	generated_accept_late_names(trace->names);
}

void encoder_free(struct encoder *encoder)
{
	chunk_writer_free(&encoder->chunks);
	column_writer_free(&encoder->columns);
	dictionary_writer_free(&encoder->dictionary);
	buffer_free(&encoder->content);
}

static void add_record(struct encoder *encoder, enum column column, const struct record *record)
{
	dictionary_encode(&encoder->dictionary, &encoder->history, record,
			  &encoder->columns.columns[column]);
}

static bool is_full(const struct encoder *encoder)
{
	return encoder->columns.faults >= encoder->full_faults ||
	       encoder->dictionary.records.size >= FULL_LIST_BYTES ||
	       encoder->columns.columns[COLUMN_RECORDS].size >= FULL_LIST_BYTES;
}

static void note_time(struct encoder *encoder, uint64_t time_ns)
{
	encoder->tally.now_ns = MAX(encoder->tally.now_ns, time_ns);
	encoder->earliest_ns = MIN(encoder->earliest_ns, time_ns);
}

bool encoder_add_fault(struct encoder *encoder, const struct fault *fault)
{
	encoder->columns.round = encoder->trace->forgetting.rounds;
	if (columns_add(&encoder->columns, fault))
		add_record(encoder, COLUMN_SHAPES,
			   &(struct record){ RECORD_SHAPE, .shape = *fault });
	dictionary_writer_name_data(&encoder->dictionary, fault);
	totals_count(&encoder->given, fault);
	note_time(encoder, fault->time_ns);
	return is_full(encoder);
}

static void note_loss(struct tally *tally, const struct loss *loss)
{
	tally->losses++;
	tally->lost_until_ns = MAX(tally->lost_until_ns, loss->until_ns);
	if (loss->faults == UNMEASURED)
		tally->unsized_losses++;
	else
		tally->lost += loss->faults;
}

bool encoder_add_notice(struct encoder *encoder, const struct notice *notice)
{
	add_record(encoder, COLUMN_RECORDS,
		   &(struct record){ RECORD_NOTICE + notice->type, encoder->columns.faults,
				     .notice = *notice });
	if (notice->type == NOTICE_LOSS)
		note_loss(&encoder->tally, &notice->loss);
	/* What /proc told of has no time. */
	if (notice->time_ns && notice->time_ns >= encoder->trace->info.start_ns)
		note_time(encoder, notice->time_ns);
	return is_full(encoder);
}

void encoder_note_left_out(struct encoder *encoder)
{
	encoder->tally.left_out = encoder->trace->totals;
	totals_add(&encoder->tally.left_out, &encoder->given, -1);
}

bool encoder_has_news(const struct encoder *encoder)
{
	return encoder->columns.faults || encoder->columns.columns[COLUMN_RECORDS].size ||
	       encoder->dictionary.records.size ||
	       encoder->saved_count != totals_faults(&encoder->trace->totals);
}

struct error *encoder_put_definitions(struct encoder *encoder, struct buffer *out)
{
	late_names_save(&encoder->dictionary);
	if (!encoder->dictionary.records.size)
		return NULL;
	TRY(chunks_add(&encoder->chunks, CHUNK_DEFINITIONS, 0, &encoder->dictionary.records, out));
	dictionary_writer_next_chunk(&encoder->dictionary);
	return NULL;
}

struct error *encoder_put_events(struct encoder *encoder, const struct record *totals,
				 struct buffer *out)
{
	uint32_t faults = encoder->columns.faults;

	if (totals)
		add_record(encoder, COLUMN_RECORDS, totals);
	encoder->content.size = 0;
	columns_take(&encoder->columns, &encoder->content);
	memset(&encoder->history, 0, sizeof(encoder->history));
	encoder->saved_count = totals_faults(&encoder->trace->totals);
	return chunks_add(&encoder->chunks, CHUNK_EVENTS, faults, &encoder->content, out);
}

struct error *encoder_put_end(struct encoder *encoder, const struct record *totals,
			      struct buffer *out)
{
	encoder->content.size = 0;
	record_encode(&encoder->history, totals, &encoder->content);
	memset(&encoder->history, 0, sizeof(encoder->history));
	return chunks_add(&encoder->chunks, CHUNK_END, 0, &encoder->content, out);
}
