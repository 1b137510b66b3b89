#include "format/recording/chunks.h"
#include "format/recording/columns.h"
#include "format/recording/dictionary_read.h"
#include "format/recording/recording.h"
#include "format/recording/upgrade.h"

enum { BATCH_FAULTS = 256 };

struct replay {
	struct source source;
	struct trace *trace;
	struct sink *sink;
	struct chunk_reader chunks;
	struct chunk chunk; /* The one in hand. */
	struct reader content;
	struct column_reader columns;
	struct record_history history;
	struct dictionary_reader dictionary;
	struct running_totals running;
	uint64_t delivered;
	uint64_t latest_ns;
	uint64_t noticed_lost; /* By the losses that have been delivered. */
	uint64_t malformed_chunks;
	bool is_closed;
	struct fault batch[BATCH_FAULTS];
};

static struct error *read_definitions(struct replay *replay)
{
	const struct input *input = replay->chunks.input;
	struct record record;

	while (record_decode(&replay->history, &replay->content, &record)) {
		TRY(dictionary_reader_check_room(&replay->dictionary, input->path,
						 input->position));
		if (record.tag == RECORD_TOTALS)
			replay->running = record.running;
		else
			dictionary_read(&replay->dictionary, &record);
	}
	replay->malformed_chunks += replay->content.failed;
	return NULL;
}

static bool read_shapes(struct replay *replay)
{
	struct column_reader *columns = &replay->columns;
	struct record record;

	while (record_decode(&replay->history, &columns->columns[COLUMN_SHAPES], &record)) {
		if (record.tag != RECORD_SHAPE || columns->shapes.count >= replay->chunk.faults)
			return false;
		dictionary_resolve_ids(&replay->dictionary, &record);
		record.shape.evidence = evidence_upgrade(record.shape.evidence);
		VECTOR_PUSH(&columns->shapes, record.shape);
	}
	return !columns->columns[COLUMN_SHAPES].failed;
}

/* Delivers the chunk's faults from `*done` up to `until`, or as many of those as can be read. */
static struct error *deliver_faults(struct replay *replay, uint32_t *done, uint32_t until)
{
	while (*done < until && !replay->trace->stop_requested) {
		uint32_t count = MIN(until - *done, BATCH_FAULTS);

		if (!columns_read(&replay->columns, replay->batch, count))
			break;
		*done += count;
		replay->delivered += count;
		replay->latest_ns = MAX(replay->latest_ns, replay->batch[count - 1].time_ns);
		/* What follows a hole must not be taken for a page's first fault. */
		if (replay->chunks.missing_chunks || replay->malformed_chunks)
			gaps_add(&replay->trace->gaps, GAP_DAMAGED);
		faults_upgrade(replay->trace, replay->batch, count);
		TRY(sink_faults(replay->sink, replay->batch, count));
	}
	return NULL;
}

static struct error *deliver_notice(struct replay *replay, struct record *record)
{
	const struct notice *notice = &record->notice;

	if (notice->type == NOTICE_MAP && !trace_needs(replay->trace, NEED_MAPPINGS))
		return NULL;
	if (notice->type == NOTICE_LOSS &&
	    __builtin_add_overflow(replay->noticed_lost, notice->loss.faults,
				   &replay->noticed_lost))
		replay->noticed_lost = UNMEASURED;
	dictionary_resolve_ids(&replay->dictionary, record);
	return sink_notice(replay->sink, notice);
}

static struct error *read_events(struct replay *replay)
{
	struct reader *records = &replay->columns.columns[COLUMN_RECORDS];
	uint32_t faults = replay->chunk.faults;
	uint32_t done = 0;
	struct record record;

	if (!columns_open(&replay->columns, replay->content) || !read_shapes(replay)) {
		replay->malformed_chunks++;
		return NULL;
	}
	while (record_decode(&replay->history, records, &record)) {
		bool is_notice = record.tag >= RECORD_NOTICE;
		uint32_t until = is_notice ? MIN(record.subject, faults) : done;

		if (record.tag == RECORD_TOTALS)
			until = faults;
		TRY(deliver_faults(replay, &done, until));
		if (replay->trace->stop_requested || done < until) {
			replay->malformed_chunks += !replay->trace->stop_requested;
			return NULL;
		}
		if (is_notice)
			TRY(deliver_notice(replay, &record));
		else if (record.tag == RECORD_TOTALS)
			replay->running = record.running;
	}
	if (totals_faults(&replay->running.totals))
		trace_note_left_out(replay->trace);
	TRY(deliver_faults(replay, &done, faults));
	replay->malformed_chunks +=
		records->failed || (done < faults && !replay->trace->stop_requested);
	/* A recorder may be at the other end of a pipe, and its next chunk a while away. */
	if (!replay->chunks.input->is_seekable)
		return sink_tick(replay->sink, MAX(replay->latest_ns, replay->running.end_ns));
	return NULL;
}

static struct error *next_chunk(struct replay *replay)
{
	memset(&replay->history, 0, sizeof(replay->history));
	return chunks_next(&replay->chunks, &replay->chunk, &replay->content);
}

static void warn_of_damage(const struct replay *replay)
{
	const struct chunk_reader *chunks = &replay->chunks;
	const struct dictionary_reader *dictionary = &replay->dictionary;
	uint64_t missing = chunks->faults - MIN(chunks->faults, replay->delivered);
	uint64_t unread = chunks->missing_chunks + replay->malformed_chunks;
	AUTO_BUFFER text = { 0 };

	if (!chunks->damaged_bytes && !unread && !dictionary->undefined && !dictionary->rejected)
		return;
	buffer_format(&text, "%s is damaged: %s byte%s skipped, %s chunk%s lost",
		      chunks->input->path, show_count(chunks->damaged_bytes).text,
		      plural(chunks->damaged_bytes), show_count(unread).text, plural(unread));
	if (!replay->trace->stop_requested)
		buffer_format(&text, ", and %s of its %s faults missing", show_count(missing).text,
			      show_count(chunks->faults).text);
	if (dictionary->undefined || dictionary->rejected)
		buffer_text(&text, "\nsome of the others have lost their thread, code or memory");
	if (!dictionary->has_info)
		buffer_text(&text, "\nits description is lost too");
	gaps_warn(&replay->trace->gaps, GAP_DAMAGED, "%s", buffer_string(&text));
}

static void warn_of_cut(const struct replay *replay)
{
	const struct chunk_reader *chunks = &replay->chunks;
	struct trace *trace = replay->trace;
	uint64_t missing = chunks->faults - MIN(chunks->faults, replay->delivered);
	AUTO_BUFFER text = { 0 };

	buffer_format(&text, "%s is cut short after %s fault%s and %s: ", chunks->input->path,
		      show_count(replay->delivered).text, plural(replay->delivered),
		      show_time(trace_elapsed_ns(trace, trace->info.end_ns)).text);
	if (missing)
		buffer_format(&text, "at least %s more %s missing", show_count(missing).text,
			      missing == 1 ? "is" : "are");
	else
		buffer_text(&text, "whatever came later is missing");
	if (chunks->cut_bytes)
		buffer_format(&text, ", and its last %s byte%s can't be read",
			      show_count(chunks->cut_bytes).text, plural(chunks->cut_bytes));
	gaps_warn(
		&trace->gaps, GAP_DAMAGED,
		"%s\nit was truncated, or its recorder was killed, ran out of space or still runs",
		buffer_string(&text));
}

static void settle_totals(struct replay *replay)
{
	struct trace *trace = replay->trace;
	struct totals *totals = &trace->totals;
	const struct totals *saved = &replay->running.totals;
	bool is_cut = !replay->is_closed && !trace->stop_requested;

	trace->info.end_ns = replay->is_closed ? replay->running.end_ns
					       : MAX(replay->latest_ns, replay->running.end_ns);
	trace->info.end_ns = MAX(trace->info.end_ns, trace->info.start_ns);
	totals_add(totals, saved, 1);
	totals->lost = replay->is_closed ? saved->lost : MAX(saved->lost, replay->noticed_lost);
	/* With faults missing from the file, the kernel's count would make them look untraced. */
	if (replay->is_closed && replay->delivered == replay->chunks.faults) {
		totals->kernel_count = saved->kernel_count;
		totals->kernel_major = saved->kernel_major;
	}
	warn_of_damage(replay);
	if (is_cut)
		warn_of_cut(replay);
	if (trace_lacks(trace, GAP_FILTERED))
		remark(&trace->remarks, REMARK_NOTE,
		       "this recording holds only the faults chosen by: %s",
		       trace_string(trace, trace->gaps.filter));
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct replay *replay = CONTAINER_OF(source, struct replay, source);
	struct trace *trace = replay->trace;
	bool has_more = false;

	replay->sink = sink;
	while (replay->chunk.type) {
		if (replay->chunk.type == CHUNK_EVENTS)
			TRY(read_events(replay));
		else if (replay->chunk.type <= CHUNK_END)
			TRY(read_definitions(replay));
		replay->is_closed = replay->chunk.type == CHUNK_END;
		if (replay->is_closed || trace->stop_requested)
			break;
		TRY(next_chunk(replay));
	}
	if (replay->is_closed)
		TRY(chunks_more(&replay->chunks, &has_more));
	settle_totals(replay);
	if (has_more)
		gaps_warn(&trace->gaps, GAP_DAMAGED,
			  "%s goes on after its recording ends, and the rest was not read\n"
			  "recordings can't be joined: keep each in a file of its own",
			  replay->chunks.input->path);
	return NULL;
}

static void destroy(struct source *source)
{
	struct replay *replay = CONTAINER_OF(source, struct replay, source);

	chunk_reader_free(&replay->chunks);
	VECTOR_FREE(&replay->columns.shapes);
	dictionary_reader_free(&replay->dictionary);
	free(replay);
}

/* The first chunk describes the trace. It stays in hand, with its content used up. */
static struct error *read_description(struct replay *replay, struct input *input)
{
	TRY(chunks_open(&replay->chunks, input));
	TRY(next_chunk(replay));
	if (replay->chunk.type == CHUNK_DEFINITIONS)
		TRY(read_definitions(replay));
	replay->content.failed = false;
	return NULL;
}

static struct error *open_recording(struct input *input, struct trace *trace,
				    struct source **source)
{
	struct replay *replay = NEW(struct replay);

	replay->source = (struct source){ run, destroy };
	replay->trace = replay->dictionary.trace = trace;
	trace->format = TRACE_RECORDING;

	struct error *error = read_description(replay, input);

	if (error)
		destroy(&replay->source);
	else
		*source = &replay->source;
	return error;
}

const struct input_format recording_format = { chunks_recognise, open_recording };
