#include "format/recording/chunks.h"
#include "format/recording/columns.h"
#include "format/recording/dictionary_write.h"
#include "format/recording/recording.h"

/* Half of the second that a killed recorder may lose. The rest is for events on their way here. */
#define SAVE_EVERY_NS (500 * NS_PER_MS)
#define FULL_LIST_BYTES (256 * KIB)

enum { FULL_CHUNK_FAULTS = 16384, DEFAULT_LEVEL = 1 };

struct writer {
	struct sink sink;
	struct trace *trace;
	struct stream *output;
	struct recording_progress *progress;
	struct chunk_writer chunks;
	struct column_writer columns;
	struct record_history
		history; /* Of both lists in the chunk of events, whose tags differ. */
	struct dictionary_writer dictionary;
	struct buffer content;
	struct totals given; /* Of the faults that came here. */
	struct totals left_out; /* Of those that were counted and didn't, as last known. */
	uint8_t saved_info[sizeof(struct record)];
	uint64_t saved_count; /* Of all the faults that had been counted by the last save. */
	uint64_t now_ns;
	uint64_t next_save_ns;
};

static void add_event_record(struct writer *writer, enum column column, const struct record *record)
{
	dictionary_define_ids(&writer->dictionary, record);
	record_encode(&writer->history, record, &writer->columns.columns[column]);
}

static void describe(struct writer *writer)
{
	struct record info = dictionary_info_record(writer->trace);

	/* As bytes, so that no member is missed. A change in padding only repeats the record. */
	if (memcmp(writer->saved_info, (const uint8_t *)&info, sizeof(info)) != 0)
		dictionary_write(&writer->dictionary, &info);
	memcpy(writer->saved_info, &info, sizeof(info));
	dictionary_write_remarks(&writer->dictionary);
}

/* Only between batches, since the totals count a whole batch before any of it comes here. */
static void note_left_out(struct writer *writer)
{
	writer->left_out = writer->trace->totals;
	totals_add(&writer->left_out, &writer->given, -1);
}

static struct record totals_record(const struct writer *writer)
{
	struct record record = { RECORD_TOTALS, .running = { writer->left_out, writer->now_ns } };

	record.running.totals.lost = writer->trace->totals.lost;
	record.running.totals.kernel_count = writer->trace->totals.kernel_count;
	record.running.totals.kernel_major = writer->trace->totals.kernel_major;
	return record;
}

static struct error *add_chunk(struct writer *writer, enum chunk_type type, uint32_t faults,
			       const struct buffer *content)
{
	return chunks_add(&writer->chunks, type, faults, content, &writer->output->buffer);
}

static struct error *add_definitions(struct writer *writer)
{
	dictionary_writer_ask_again(&writer->dictionary);
	describe(writer);
	if (!writer->dictionary.records.size)
		return NULL;
	TRY(add_chunk(writer, CHUNK_DEFINITIONS, 0, &writer->dictionary.records));
	dictionary_writer_next_chunk(&writer->dictionary);
	return NULL;
}

static struct error *write_out(struct writer *writer)
{
	size_t size = writer->output->buffer.size;

	TRY(stream_flush(writer->output));
	writer->progress->bytes += size;
	writer->progress->faults = totals_faults(&writer->given);
	return NULL;
}

static struct error *save(struct writer *writer)
{
	struct record totals = totals_record(writer);
	uint32_t faults = writer->columns.faults;

	TRY(add_definitions(writer));
	add_event_record(writer, COLUMN_RECORDS, &totals);
	writer->content.size = 0;
	columns_take(&writer->columns, &writer->content);
	memset(&writer->history, 0, sizeof(writer->history));
	writer->saved_count = totals_faults(&writer->trace->totals);
	writer->next_save_ns = writer->now_ns + SAVE_EVERY_NS;
	TRY(add_chunk(writer, CHUNK_EVENTS, faults, &writer->content));
	return write_out(writer);
}

static struct error *save_if_full(struct writer *writer)
{
	bool is_full = writer->columns.faults >= FULL_CHUNK_FAULTS ||
		       writer->dictionary.records.size >= FULL_LIST_BYTES ||
		       writer->columns.columns[COLUMN_RECORDS].size >= FULL_LIST_BYTES;

	return is_full ? save(writer) : NULL;
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (columns_add(&writer->columns, fault))
			add_event_record(writer, COLUMN_SHAPES,
					 &(struct record){ RECORD_SHAPE, .shape = *fault });
		dictionary_writer_name_data(&writer->dictionary, fault);
		totals_count(&writer->given, fault);
		writer->now_ns = MAX(writer->now_ns, fault->time_ns);
		TRY(save_if_full(writer));
	}
	note_left_out(writer);
	return NULL;
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

	add_event_record(writer, COLUMN_RECORDS,
			 &(struct record){ RECORD_NOTICE + notice->type, writer->columns.faults,
					   .notice = *notice });
	return save_if_full(writer);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

	writer->now_ns = MAX(writer->now_ns, now_ns);
	if (!writer->next_save_ns)
		writer->next_save_ns = now_ns + SAVE_EVERY_NS;
	if (now_ns < writer->next_save_ns)
		return NULL;
	note_left_out(writer);
	describe(writer);

	bool has_news = writer->columns.faults || writer->columns.columns[COLUMN_RECORDS].size ||
			writer->dictionary.records.size ||
			writer->saved_count != totals_faults(&writer->trace->totals);

	return has_news ? save(writer) : NULL;
}

static void describe_files(struct writer *writer)
{
	const struct file_log *files = &writer->trace->files;

	VECTOR_EACH(state, &files->states)
		dictionary_write(&writer->dictionary,
				 &(struct record){ RECORD_FILE_STATE, .file_state = *state });
	VECTOR_EACH(read, &files->reads)
		dictionary_write(&writer->dictionary,
				 &(struct record){ RECORD_DISK_READ, .disk_read = *read });
}

static struct error *on_finish(struct sink *sink)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
	struct trace *trace = writer->trace;

	if (trace->exit_status)
		trace->info.command_status = (uint32_t)trace->exit_status;
	writer->now_ns = trace->info.end_ns;
	describe_files(writer);
	note_left_out(writer);
	TRY(save(writer));

	struct record totals = totals_record(writer);

	writer->content.size = 0;
	record_encode(&writer->history, &totals, &writer->content);
	TRY(add_chunk(writer, CHUNK_END, 0, &writer->content));
	return write_out(writer);
}

static void destroy(struct sink *sink)
{
	struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

	chunk_writer_free(&writer->chunks);
	column_writer_free(&writer->columns);
	dictionary_writer_free(&writer->dictionary);
	buffer_free(&writer->content);
	free(writer);
}

struct error *recording_sink_create(struct trace *trace, struct stream *output,
				    const struct recording_options *options,
				    struct recording_progress *progress, struct sink **sink)
{
	struct writer *writer = NEW(struct writer);

	writer->sink = (struct sink){ on_faults, on_notice, on_tick, on_finish, destroy };
	writer->trace = writer->dictionary.trace = trace;
	writer->output = output;
	writer->progress = progress;
	column_writer_init(&writer->columns);
	chunks_begin(&writer->chunks, options->compression_level ?: DEFAULT_LEVEL, &output->buffer);

	struct error *error = add_definitions(writer) ?: write_out(writer);

	if (error)
		destroy(&writer->sink);
	else
		*sink = &writer->sink;
	return error;
}
