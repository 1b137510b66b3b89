#include "format/recording/part.h"
#include "format/recording/recording.h"

enum { FEWEST_CHUNK_FAULTS = 256 };

struct writer {
	struct sink sink;
	struct encoder encoder;
	struct recording_options options;
	struct stream *output;
	struct recording_progress *progress;
	uint8_t saved_info[sizeof(struct record)];
	uint64_t next_save_ns;
	bool is_full; /* It has reached its size, and takes no more. */
	bool has_ended;
	struct part part; /* These three are for a recording in pieces. */
	struct tally before;
	struct code_maps code;
};

static struct writer *writer_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct writer, sink);
}

static struct stretch stretch_of(const struct writer *writer)
{
	return (struct stretch){ &writer->before, &writer->encoder.tally, writer->has_ended };
}

static void describe(struct writer *writer)
{
	struct encoder *encoder = &writer->encoder;
	struct record info = writer->part.series
				     ? part_description(encoder->trace, stretch_of(writer))
				     : dictionary_info_record(encoder->trace);

	/* As bytes, so that no member is missed. A change in padding only repeats the record. */
	if (memcmp(writer->saved_info, (const uint8_t *)&info, sizeof(info)) != 0)
		dictionary_write(&encoder->dictionary, &info);
	memcpy(writer->saved_info, &info, sizeof(info));
	dictionary_write_remarks(&encoder->dictionary);
}

static struct record totals_record(const struct writer *writer)
{
	const struct tally *tally = &writer->encoder.tally;
	const struct trace *trace = writer->encoder.trace;
	struct record record = { RECORD_TOTALS, .running = { tally->left_out, tally->now_ns } };

	if (writer->part.series)
		return part_totals(trace, stretch_of(writer));
	record.running.totals.lost = trace->totals.lost;
	record.running.totals.kernel_count = trace->totals.kernel_count;
	record.running.totals.kernel_major = trace->totals.kernel_major;
	return record;
}

/* Chunks get shorter towards a size that the file is to end at, so that it ends close to it. */
static void aim_at_size(struct writer *writer)
{
	const struct recording_options *options = &writer->options;
	uint64_t size = MIN(options->max_bytes ?: UINT64_MAX, options->piece_bytes ?: UINT64_MAX);
	uint64_t faults = (size - MIN(size, writer->progress->file_bytes)) / MOST_FAULT_BYTES;

	writer->encoder.full_faults =
		(uint32_t)MAX(MIN(faults, FULL_CHUNK_FAULTS), FEWEST_CHUNK_FAULTS);
}

static struct error *write_out(struct writer *writer)
{
	struct recording_progress *progress = writer->progress;
	size_t size = writer->output->buffer.size;

	TRY(stream_flush(writer->output));
	progress->bytes += size;
	progress->file_bytes += size;
	progress->faults = totals_faults(&writer->encoder.given);
	aim_at_size(writer);
	return NULL;
}

static struct error *save(struct writer *writer)
{
	struct record totals = totals_record(writer);

	describe(writer);
	writer->next_save_ns = writer->encoder.tally.now_ns + SAVE_EVERY_NS;
	TRY(encoder_put_definitions(&writer->encoder, &writer->output->buffer));
	TRY(encoder_put_events(&writer->encoder, &totals, &writer->output->buffer));
	return write_out(writer);
}

/* Between batches, so that the totals are those of what the file holds. */
static void note_progress(struct writer *writer)
{
	struct trace *trace = writer->encoder.trace;
	uint64_t most = writer->options.max_bytes;

	encoder_note_left_out(&writer->encoder);
	if (!most || writer->progress->file_bytes < most || trace->stop_requested)
		return;
	writer->is_full = true;
	trace_stop(trace);
	remark(&trace->remarks, REMARK_NOTE,
	       "the recording reached --max-size of %s, and ends there", show_size(most).text);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct writer *writer = writer_of(sink);

	if (writer->is_full)
		return NULL;
	for (const struct fault *fault = faults; fault < faults + count; fault++)
		if (encoder_add_fault(&writer->encoder, fault))
			TRY(save(writer));
	note_progress(writer);
	return NULL;
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct writer *writer = writer_of(sink);

	if (writer->is_full)
		return NULL;
	if (writer->part.series) {
		code_maps_notice(&writer->code, notice, 0);
		code_maps_forget(&writer->code, 1);
	}
	return encoder_add_notice(&writer->encoder, notice) ? save(writer) : NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct writer *writer = writer_of(sink);
	struct encoder *encoder = &writer->encoder;

	if (writer->is_full)
		return NULL;
	encoder->tally.now_ns = MAX(encoder->tally.now_ns, now_ns);
	note_progress(writer);
	if (!writer->next_save_ns)
		writer->next_save_ns = now_ns + SAVE_EVERY_NS;
	if (now_ns < writer->next_save_ns)
		return NULL;
	describe(writer);
	return encoder_has_news(encoder) ? save(writer) : NULL;
}

static void describe_files(struct encoder *encoder)
{
	const struct file_log *files = &encoder->trace->files;

	VECTOR_EACH(state, &files->states)
		dictionary_write(&encoder->dictionary,
				 &(struct record){ RECORD_FILE_STATE, .file_state = *state });
	VECTOR_EACH(read, &files->reads)
		dictionary_write(&encoder->dictionary,
				 &(struct record){ RECORD_DISK_READ, .disk_read = *read });
}

static struct error *end_file(struct writer *writer)
{
	struct encoder *encoder = &writer->encoder;
	struct record totals = totals_record(writer);

	TRY(save(writer));
	if (encoder->earliest_ns < writer->before.now_ns)
		writer->part.earliest_ns = encoder->earliest_ns;
	if (writer->part.series)
		TRY(part_put(&writer->part, encoder, &writer->output->buffer));
	TRY(encoder_put_end(encoder, &totals, &writer->output->buffer));
	return write_out(writer);
}

static struct error *on_finish(struct sink *sink)
{
	struct writer *writer = writer_of(sink);
	struct trace *trace = writer->encoder.trace;

	if (trace->exit_status)
		trace->info.command_status = (uint32_t)trace->exit_status;
	if (!writer->is_full) {
		writer->encoder.tally.now_ns = trace->info.end_ns;
		encoder_note_left_out(&writer->encoder);
	}
	describe_files(&writer->encoder);
	writer->has_ended = true;
	/* The pieces of a window add up to no whole run. */
	writer->part.is_last = !trace_lacks(trace, GAP_WINDOW);
	writer->part.lost = trace->totals.lost;
	writer->part.kernel_count = trace->totals.kernel_count;
	writer->part.kernel_major = trace->totals.kernel_major;
	return end_file(writer);
}

static void destroy(struct sink *sink)
{
	struct writer *writer = writer_of(sink);

	encoder_free(&writer->encoder);
	code_maps_free(&writer->code);
	free(writer);
}

static struct error *begin_file(struct writer *writer, struct stream *output)
{
	struct encoder *encoder = &writer->encoder;

	writer->output = output;
	writer->progress->file_bytes = 0;
	chunks_begin(&encoder->chunks, writer->options.compression_level, &output->buffer);
	describe(writer);
	TRY(encoder_put_definitions(encoder, &output->buffer));
	if (writer->part.series) {
		writer->part = (struct part){ writer->part.series, writer->part.number + 1 };
		TRY(part_put_past(&writer->code, 1, encoder, &output->buffer));
		TRY(part_put(&writer->part, encoder, &output->buffer));
	}
	return write_out(writer);
}

struct error *recording_end_piece(struct sink *sink, uint64_t now_ns)
{
	struct tally *tally = &writer_of(sink)->encoder.tally;

	/* A time of 0 would say that the next piece begins the run. */
	tally->now_ns = MAX(tally->now_ns, now_ns ?: 1);
	return end_file(writer_of(sink));
}

struct error *recording_begin_piece(struct sink *sink, struct stream *output)
{
	struct writer *writer = writer_of(sink);
	struct encoder *encoder = &writer->encoder;

	writer->before = encoder->tally;
	encoder->earliest_ns = UINT64_MAX;
	memset(writer->saved_info, 0, sizeof(writer->saved_info));
	dictionary_writer_begin_afresh(&encoder->dictionary);
	chunk_writer_free(&encoder->chunks);
	return begin_file(writer, output);
}

struct error *recording_sink_create(struct trace *trace, struct stream *output,
				    const struct recording_options *options,
				    struct recording_progress *progress, struct sink **sink)
{
	struct writer *writer = NEW(struct writer);

	writer->sink = (struct sink){ on_faults, on_notice, on_tick, on_finish, destroy };
	writer->options = *options;
	writer->progress = progress;
	writer->part.series = options->is_in_pieces ? part_new_series() : 0;
	code_maps_init(&writer->code, trace);
	encoder_init(&writer->encoder, trace);

	struct error *error = begin_file(writer, output);

	if (error)
		destroy(&writer->sink);
	else
		*sink = &writer->sink;
	return error;
}
