#include "format/recording/chunks.h"
#include "format/recording/columns.h"
#include "format/recording/dictionary_read.h"
#include "format/recording/late_names.h"
#include "format/recording/part.h"
#include "format/recording/recording.h"
#include "format/recording/upgrade.h"

#include <inttypes.h>

/* An event may reach the recorder this late, with nothing to remark on. */
#define USUAL_DELAY_NS (100 * NS_PER_MS)

enum { BATCH_FAULTS = 256 };

/* What is known of the file in hand. An input in pieces has several, one after another. */
struct file {
	struct chunk_reader chunks;
	struct part part;
	struct running_totals running;
	uint64_t delivered;
	uint64_t latest_ns;
	uint64_t noticed_lost; /* By the losses that have been delivered. */
	uint64_t malformed_chunks;
	bool repeats_past; /* Its chunks so far only say again what earlier pieces did. */
	bool is_closed;
};

struct replay {
	struct source source;
	struct trace *trace;
	struct sink *sink;
	struct input *input;
	struct file file;
	struct chunk chunk; /* The one in hand. */
	struct reader content;
	struct column_reader columns;
	struct record_history history;
	struct dictionary_reader dictionary;
	struct late_names_reader late_names;
	struct trace_info beginning; /* The first piece's, if `is_in_later_piece`. */
	bool is_in_later_piece;
	string_id id_of_part;
	bool lacks_faults; /* Some file does. */
	struct fault batch[BATCH_FAULTS];
};

/* All the pieces together lack nothing that one file would have had. */
static bool is_whole_run(const struct replay *replay)
{
	const struct part *part = &replay->file.part;

	return replay->input->is_whole_run || (part->number == 1 && part->is_last);
}

/* Whoever gathers exports takes two with one id for copies, and keeps one of them. */
static void identify_part(struct replay *replay)
{
	const struct part *part = &replay->file.part;
	struct trace *trace = replay->trace;

	if (!replay->id_of_part && part->series && trace->info.id) {
		const char *run = trace_string(trace, trace->info.id);
		AUTO_FREE char *id =
			part->number ? string_format("%s.%" PRIu64 "-%" PRIu64, run, part->number,
						     part->number + replay->input->later.count)
				     : string_format("%s.%016" PRIx64, run, part->series);

		replay->id_of_part = catalog_add_string(&trace->catalog, id);
	}
	trace->info.id = replay->id_of_part ?: trace->info.id;
}

/* A later piece describes itself, and the trace must go on beginning where it did. */
static void keep_beginning(struct replay *replay)
{
	struct trace_info *info = &replay->trace->info;
	uint64_t earliest_ns = replay->file.part.earliest_ns;

	if (is_whole_run(replay))
		replay->trace->gaps.found &= ~(uint32_t)GAP_WINDOW;
	else
		identify_part(replay);
	if (replay->is_in_later_piece) {
		info->start_ns = replay->beginning.start_ns;
		info->wall_clock_ns = replay->beginning.wall_clock_ns;
		info->flags |= replay->beginning.flags & TRACE_FROM_EXEC;
	} else if (earliest_ns && earliest_ns < info->start_ns) {
		uint64_t lead_ns = info->start_ns - earliest_ns;

		if (lead_ns > USUAL_DELAY_NS)
			remark(&replay->trace->remarks, REMARK_NOTE,
			       "for its first %s, this input holds only what was still under way "
			       "after that",
			       show_time(lead_ns).text);
		info->wall_clock_ns -= MIN(info->wall_clock_ns, lead_ns);
		info->start_ns = earliest_ns;
	}
}

static struct error *read_definitions(struct replay *replay)
{
	const struct input *input = replay->input;
	struct record record;

	while (record_decode(&replay->history, &replay->content, &record)) {
		TRY(dictionary_reader_check_room(&replay->dictionary, input->path,
						 input->size_before + input->position));
		if (record.tag == RECORD_TOTALS)
			replay->file.running = record.running;
		else
			dictionary_read(&replay->dictionary, &record);
		late_names_read(&replay->late_names, input, &replay->dictionary, &record);
	}
	replay->file.malformed_chunks += replay->content.failed;
	keep_beginning(replay);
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
		replay->file.delivered += count;
		replay->file.latest_ns =
			MAX(replay->file.latest_ns, replay->batch[count - 1].time_ns);
		/* What follows a hole must not be taken for a page's first fault. */
		if (replay->file.chunks.missing_chunks || replay->file.malformed_chunks)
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
	    __builtin_add_overflow(replay->file.noticed_lost, notice->loss.faults,
				   &replay->file.noticed_lost))
		replay->file.noticed_lost = UNMEASURED;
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
		replay->file.malformed_chunks++;
		return NULL;
	}
	while (record_decode(&replay->history, records, &record)) {
		bool is_notice = record.tag >= RECORD_NOTICE;
		uint32_t until = is_notice ? MIN(record.subject, faults) : done;

		if (record.tag == RECORD_TOTALS)
			until = faults;
		TRY(deliver_faults(replay, &done, until));
		if (replay->trace->stop_requested || done < until) {
			replay->file.malformed_chunks += !replay->trace->stop_requested;
			return NULL;
		}
		if (is_notice)
			TRY(deliver_notice(replay, &record));
		else if (record.tag == RECORD_TOTALS)
			replay->file.running = record.running;
	}
	if (totals_faults(&replay->file.running.totals))
		trace_note_left_out(replay->trace);
	TRY(deliver_faults(replay, &done, faults));
	replay->file.malformed_chunks +=
		records->failed || (done < faults && !replay->trace->stop_requested);
	/* A recorder may be at the other end of a pipe, and its next chunk a while away. */
	if (!replay->input->is_seekable)
		return sink_tick(replay->sink,
				 MAX(replay->file.latest_ns, replay->file.running.end_ns));
	return NULL;
}

static struct error *next_chunk(struct replay *replay)
{
	memset(&replay->history, 0, sizeof(replay->history));
	return chunks_next(&replay->file.chunks, &replay->chunk, &replay->content);
}

static void warn_of_damage(const struct replay *replay)
{
	const struct chunk_reader *chunks = &replay->file.chunks;
	const struct dictionary_reader *dictionary = &replay->dictionary;
	uint64_t missing = chunks->faults - MIN(chunks->faults, replay->file.delivered);
	uint64_t unread = chunks->missing_chunks + replay->file.malformed_chunks;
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
	const struct chunk_reader *chunks = &replay->file.chunks;
	struct trace *trace = replay->trace;
	uint64_t missing = chunks->faults - MIN(chunks->faults, replay->file.delivered);
	AUTO_BUFFER text = { 0 };

	buffer_format(&text, "%s is cut short after %s fault%s and %s: ", chunks->input->path,
		      show_count(replay->file.delivered).text, plural(replay->file.delivered),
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

static void settle_file(struct replay *replay)
{
	const struct file *file = &replay->file;
	struct trace *trace = replay->trace;
	struct totals *totals = &trace->totals;
	const struct totals *saved = &file->running.totals;
	uint64_t lost = file->is_closed ? saved->lost : MAX(saved->lost, file->noticed_lost);

	trace->info.end_ns =
		file->is_closed ? file->running.end_ns : MAX(file->latest_ns, file->running.end_ns);
	trace->info.end_ns = MAX(trace->info.end_ns, trace->info.start_ns);
	totals_add(totals, saved, 1);
	if (__builtin_add_overflow(totals->lost, lost, &totals->lost))
		totals->lost = UNMEASURED;
	replay->lacks_faults |= !file->is_closed || file->delivered != file->chunks.faults;
	warn_of_damage(replay);
	if (!file->is_closed && !trace->stop_requested)
		warn_of_cut(replay);
}

static void settle_run(struct replay *replay)
{
	const struct part *part = &replay->file.part;
	struct trace *trace = replay->trace;
	struct totals saved = replay->file.running.totals;

	if (is_whole_run(replay) && part->is_last && replay->file.is_closed) {
		trace->totals.lost = part->lost;
		saved.kernel_count = part->kernel_count;
		saved.kernel_major = part->kernel_major;
	}
	/* With faults missing from the file, the kernel's count would make them look untraced. */
	if (!replay->lacks_faults) {
		trace->totals.kernel_count = saved.kernel_count;
		trace->totals.kernel_major = saved.kernel_major;
	}
	if (trace_lacks(trace, GAP_FILTERED))
		remark(&trace->remarks, REMARK_NOTE,
		       "this recording holds only the faults chosen by: %s",
		       trace_string(trace, trace->gaps.filter));
}

/* A file's was found when it was opened. A pipe tells the rest only at its end. */
static void read_part(struct replay *replay)
{
	struct file *file = &replay->file;

	file->repeats_past = false;
	if (replay->input->is_seekable)
		return;
	part_parse(replay->content, &file->part);
	if (file->delivered && file->part.earliest_ns) {
		remark(&replay->trace->remarks, REMARK_WARNING,
		       "what began before this piece did is shown as at its start\n"
		       "for the true times, read it from a file");
		file->part.earliest_ns = 0;
	}
	keep_beginning(replay);
}

static struct error *read_file(struct replay *replay)
{
	struct file *file = &replay->file;
	bool has_more = false;

	while (replay->chunk.type) {
		if (replay->chunk.type == CHUNK_PART)
			read_part(replay);
		else if (replay->chunk.type == CHUNK_DEFINITIONS || replay->chunk.type == CHUNK_END)
			TRY(read_definitions(replay));
		else if (replay->chunk.type == CHUNK_EVENTS &&
			 (replay->chunk.faults || !file->repeats_past))
			TRY(read_events(replay));
		file->is_closed = replay->chunk.type == CHUNK_END;
		if (file->is_closed || replay->trace->stop_requested)
			break;
		TRY(next_chunk(replay));
	}
	if (file->is_closed)
		TRY(chunks_more(&file->chunks, &has_more));
	settle_file(replay);
	if (has_more)
		gaps_warn(&replay->trace->gaps, GAP_DAMAGED,
			  "%s goes on after its recording ends, and the rest was not read\n"
			  "keep each in a file of its own, and give each piece its own -i",
			  replay->input->path);
	return NULL;
}

static struct error *open_next_piece(struct replay *replay)
{
	struct file *file = &replay->file;
	struct part before = file->part;

	replay->beginning = replay->trace->info;
	replay->is_in_later_piece = true;
	chunk_reader_free(&file->chunks);
	*file = (struct file){ .repeats_past = true };
	replay->dictionary.undefined = replay->dictionary.rejected = 0;
	TRY(input_open_next(replay->input));
	TRY(part_find(replay->input, &file->part));
	if (file->part.series != before.series || file->part.number != before.number + 1)
		return error_new("%s was replaced while the pieces before it were read",
				 replay->input->path);
	TRY(chunks_open(&file->chunks, replay->input));
	return next_chunk(replay);
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct replay *replay = CONTAINER_OF(source, struct replay, source);

	replay->sink = sink;
	TRY(read_file(replay));
	while (replay->input->later.count && !replay->trace->stop_requested) {
		TRY(open_next_piece(replay));
		TRY(read_file(replay));
	}
	settle_run(replay);
	return NULL;
}

static void destroy(struct source *source)
{
	struct replay *replay = CONTAINER_OF(source, struct replay, source);

	chunk_reader_free(&replay->file.chunks);
	VECTOR_FREE(&replay->columns.shapes);
	dictionary_reader_free(&replay->dictionary);
	late_names_reader_free(&replay->late_names);
	free(replay);
}

/* The first chunk describes the trace. It stays in hand, with its content used up. */
static struct error *read_description(struct replay *replay, struct input *input)
{
	TRY(chunks_open(&replay->file.chunks, input));
	TRY(next_chunk(replay));
	if (replay->chunk.type == CHUNK_DEFINITIONS)
		TRY(read_definitions(replay));
	replay->content.failed = false;
	if (input->is_seekable && (input->later.count || trace_lacks(replay->trace, GAP_WINDOW)))
		TRY(part_find(input, &replay->file.part));
	keep_beginning(replay);
	return NULL;
}

static struct error *open_recording(struct input *input, struct trace *trace,
				    struct source **source)
{
	struct replay *replay = NEW(struct replay);

	replay->source = (struct source){ run, destroy };
	replay->trace = replay->dictionary.trace = trace;
	replay->input = input;
	trace->format = TRACE_RECORDING;

	struct error *error = read_description(replay, input);

	if (error)
		destroy(&replay->source);
	else
		*source = &replay->source;
	return error;
}

const struct input_format recording_format = { chunks_recognise, open_recording };
