/*
 * A chunk of events needs no other, so those go one by one from the front. It does need the
 * definitions before it, so they begin afresh now and then, and go a whole generation at a time.
 */
#include "format/recording/window.h"

#include "format/recording/part.h"

/* A window is up to one chunk longer than its time, and holds up to one generation too many. */
enum { CHUNKS_IN_TIME = 10, GENERATIONS_IN_TIME = 2, GENERATIONS_IN_SIZE = 8 };
enum { CHUNKS_IN_SIZE = 16 };

/* How far the run had come at the end of a chunk. */
struct place {
	struct tally tally;
	uint64_t faults;
	uint64_t marks;
	uint64_t chunks; /* Of events. */
};

struct held {
	struct held *next;
	uint64_t generation;
	struct place place; /* For definitions, that of the events which follow them. */
	uint64_t earliest_ns;
	size_t size;
	char bytes[];
};

struct queue {
	struct held *first;
	struct held *last;
};

struct window {
	struct encoder encoder;
	struct code_maps code;
	struct recording_options options;
	uint64_t keep_ns;
	struct queue definitions;
	struct queue events;
	struct buffer scratch;
	uint64_t bytes;
	uint64_t marks;
	uint64_t chunks;
	uint64_t next_save_ns;
	uint64_t generation;
	uint64_t generation_ns; /* When it began, */
	uint64_t generation_bytes; /* and how much it has added. */
	struct place dropped;
	uint64_t cut_off_ns; /* Its time reached back to here when it was last trimmed. */
};

struct window *window_create(struct trace *trace, uint64_t keep_ns,
			     const struct recording_options *options)
{
	struct window *window = NEW(struct window);
	uint64_t faults = options->max_bytes / CHUNKS_IN_SIZE / MOST_FAULT_BYTES;

	window->options = *options;
	window->keep_ns = keep_ns;
	code_maps_init(&window->code, trace);
	encoder_init(&window->encoder, trace);
	window->encoder.full_faults = (uint32_t)MIN(faults, FULL_CHUNK_FAULTS);
	chunks_begin(&window->encoder.chunks, options->compression_level, &window->scratch);
	return window;
}

static void drop_first(struct window *window, struct queue *queue)
{
	struct held *held = queue->first;

	queue->first = held->next;
	window->bytes -= sizeof(*held) + held->size;
	free(held);
}

void window_destroy(struct window *window)
{
	while (window->definitions.first)
		drop_first(window, &window->definitions);
	while (window->events.first)
		drop_first(window, &window->events);
	encoder_free(&window->encoder);
	code_maps_free(&window->code);
	buffer_free(&window->scratch);
	free(window);
}

static void hold_scratch(struct window *window, struct queue *queue)
{
	const struct encoder *encoder = &window->encoder;
	size_t size = window->scratch.size;
	struct held *held = memory_resize(NULL, 1, sizeof(*held) + size);

	*held = (struct held){ .generation = window->generation,
			       .place = { encoder->tally, totals_faults(&encoder->given),
					  window->marks, window->chunks },
			       .earliest_ns = encoder->earliest_ns,
			       .size = size };
	memcpy(held->bytes, window->scratch.bytes, size);
	*(queue->first ? &queue->last->next : &queue->first) = held;
	queue->last = held;
	window->bytes += sizeof(*held) + size;
	window->generation_bytes += sizeof(*held) + size;
}

static struct error *save(struct window *window)
{
	struct encoder *encoder = &window->encoder;
	uint64_t now_ns = encoder->tally.now_ns;

	window->chunks++;
	window->scratch.size = 0;
	TRY(encoder_put_definitions(encoder, &window->scratch));
	if (window->scratch.size)
		hold_scratch(window, &window->definitions);
	window->scratch.size = 0;
	/* Totals depend on where the window begins, so only its last chunk has any. */
	TRY(encoder_put_events(encoder, NULL, &window->scratch));
	hold_scratch(window, &window->events);
	encoder->earliest_ns = UINT64_MAX;
	/* A file's numbers would run out, and a copy gives its own. */
	encoder->chunks.sequence = 0;
	window->next_save_ns = now_ns + MIN(window->keep_ns / CHUNKS_IN_TIME, SAVE_EVERY_NS);
	if (now_ns - window->generation_ns >= window->keep_ns / GENERATIONS_IN_TIME ||
	    window->generation_bytes >= window->options.max_bytes / GENERATIONS_IN_SIZE) {
		dictionary_writer_begin_afresh(&encoder->dictionary);
		window->generation++;
		window->generation_ns = now_ns;
		window->generation_bytes = 0;
	}
	return NULL;
}

struct error *window_add_fault(struct window *window, const struct fault *fault, bool is_marked)
{
	window->marks += is_marked;
	return encoder_add_fault(&window->encoder, fault) ? save(window) : NULL;
}

struct error *window_add_notice(struct window *window, const struct notice *notice)
{
	code_maps_notice(&window->code, notice, window->chunks);
	return encoder_add_notice(&window->encoder, notice) ? save(window) : NULL;
}

struct error *window_advance(struct window *window, uint64_t now_ns)
{
	struct encoder *encoder = &window->encoder;

	encoder->tally.now_ns = MAX(encoder->tally.now_ns, now_ns);
	encoder_note_left_out(encoder);
	return now_ns >= window->next_save_ns && encoder_has_news(encoder) ? save(window) : NULL;
}

static bool is_too_large(const struct window *window)
{
	return window->bytes > window->options.max_bytes && window->events.first &&
	       window->events.first->next;
}

bool window_trim(struct window *window, uint64_t now_ns, uint64_t settled_marks)
{
	window->cut_off_ns = now_ns - MIN(now_ns, window->keep_ns);
	for (const struct held *held; (held = window->events.first);) {
		const struct tally *tally = &held->place.tally;

		/* A loss is told of where it begins, and belongs to every window that it reaches.
		 */
		if (MAX(tally->now_ns, tally->lost_until_ns) >= window->cut_off_ns &&
		    !is_too_large(window))
			break;
		if (held->place.marks > MAX(settled_marks, window->dropped.marks))
			return true;
		window->dropped = held->place;
		drop_first(window, &window->events);

		uint64_t oldest = window->events.first ? window->events.first->generation
						       : window->generation;

		while (window->definitions.first && window->definitions.first->generation < oldest)
			drop_first(window, &window->definitions);
		code_maps_forget(&window->code, window->dropped.chunks);
	}
	return false;
}

static uint64_t earliest_held(const struct window *window)
{
	uint64_t earliest_ns = window->encoder.earliest_ns;

	for (const struct held *held = window->events.first; held; held = held->next)
		earliest_ns = MIN(earliest_ns, held->earliest_ns);
	return earliest_ns;
}

/* Every fault that began since then is held. 0 for the start of the run. */
static uint64_t start_of(const struct window *window)
{
	uint64_t dropped_ns = window->dropped.tally.now_ns;

	/* An idle target leaves no chunk to drop. */
	if (dropped_ns < window->cut_off_ns && window->dropped.chunks)
		return MAX(dropped_ns, MIN(window->cut_off_ns, earliest_held(window)));
	return dropped_ns;
}

uint64_t window_length_ns(const struct window *window)
{
	uint64_t start_ns = start_of(window) ?: window->encoder.trace->info.start_ns;

	return MAX(window->encoder.tally.now_ns, start_ns) - start_ns;
}

struct window_state window_state(const struct window *window)
{
	return (struct window_state){
		.marks = window->marks,
		.dropped_marks = window->dropped.marks,
		.faults = totals_faults(&window->encoder.given) - window->dropped.faults,
		.is_shortened = window->dropped.tally.now_ns > window->cut_off_ns,
		.is_too_large = is_too_large(window),
	};
}

static void copy_chunks(const struct window *window, struct chunk_writer *chunks,
			struct buffer *out)
{
	const struct held *definitions = window->definitions.first;

	buffer_room(out, (size_t)window->bytes);
	for (const struct held *events = window->events.first; events; events = events->next) {
		for (; definitions && definitions->place.chunks <= events->place.chunks;
		     definitions = definitions->next)
			chunks_add_copy(chunks, definitions->bytes, out);
		chunks_add_copy(chunks, events->bytes, out);
	}
}

static struct error *put_all(struct window *window, struct encoder *head, const char *note,
			     bool ends_run, struct buffer *out)
{
	struct tally before = window->dropped.tally;
	struct stretch stretch = { &before, &window->encoder.tally, ends_run };
	struct part part = { part_new_series() };
	uint64_t earliest_ns = earliest_held(window);

	before.now_ns = start_of(window);
	part.earliest_ns = earliest_ns < before.now_ns ? earliest_ns : 0;

	struct record description = part_description(head->trace, stretch);
	struct record totals = part_totals(head->trace, stretch);

	chunks_begin(&head->chunks, window->options.compression_level, out);
	dictionary_write(&head->dictionary, &description);
	dictionary_write_remarks(&head->dictionary);
	dictionary_write(&head->dictionary, &(struct record){ RECORD_REMARK, REMARK_NOTE,
							      reader_over(note, strlen(note)) });
	TRY(part_put_past(&window->code, window->dropped.chunks, head, out));
	TRY(part_put(&part, head, out));
	copy_chunks(window, &head->chunks, out);
	return encoder_put_end(head, &totals, out);
}

struct error *window_copy(struct window *window, const char *note, bool ends_run,
			  struct buffer *out)
{
	AUTO_FREE struct encoder *head = NEW(struct encoder);

	TRY(save(window));
	encoder_init(head, window->encoder.trace);
	/* No id may have two meanings in a file, or damage could give a wrong name. */
	memcpy(head->dictionary.last_file_id, window->encoder.dictionary.last_file_id,
	       sizeof(head->dictionary.last_file_id));

	struct error *error = put_all(window, head, note, ends_run, out);

	encoder_free(head);
	return error;
}
