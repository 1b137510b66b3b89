#include "format/perf_data/coresight.h"
#include "format/perf_data/deferred.h"
#include "format/perf_data/files.h"
#include "format/perf_data/queue.h"
#include "symbol/names.h"

enum { MAX_LISTED_TYPES = 8 };

struct perf_data_source {
	struct source source;
	struct perf_data_header header;
	struct perf_data_files files;
	struct perf_data_roles roles;
	struct perf_data_queue queue;
	struct perf_data_deferred deferred;
	struct perf_data_events events;
	VECTOR(uint32_t) unknown_types; /* The first few. */
	struct coresight_perf
		*coresight; /* Where the faults come from its trace, not from samples. */
};

static void count_unknown(struct perf_data_source *data, uint32_t type)
{
	data->header.trace->samples.unknown_records++;
	VECTOR_EACH(listed, &data->unknown_types)
		if (*listed == type)
			return;
	if (data->unknown_types.count <= MAX_LISTED_TYPES)
		VECTOR_PUSH(&data->unknown_types, type);
}

/* They may hold anything, even faults. */
static void warn_of_unknown(const struct perf_data_source *data)
{
	struct trace *trace = data->header.trace;
	uint64_t count = trace->samples.unknown_records;
	AUTO_BUFFER types = { 0 };

	if (!count)
		return;
	for (size_t i = 0; i < MIN(data->unknown_types.count, MAX_LISTED_TYPES); i++)
		buffer_format(&types, "%s%u", i ? ", " : "", data->unknown_types.items[i]);
	gaps_warn(&trace->gaps, GAP_OTHER,
		  "%s has %s record%s of unknown type (%s%s), which pgflt left out\n"
		  "if a newer perf wrote it, try a newer pgflt",
		  data->header.path, show_count(count).text, plural(count), buffer_string(&types),
		  data->unknown_types.count > MAX_LISTED_TYPES ? " and others" : "");
}

static struct error *next_known(struct perf_data_source *data, struct perf_data_item *item)
{
	for (;;) {
		TRY(perf_data_files_next(&data->files, item));
		if (!item->bytes || perf_data_knows_record(item->record.type))
			return NULL;
		count_unknown(data, item->record.type);
	}
}

static struct error *read_piped_tracepoints(struct perf_data_source *data)
{
	AUTO_BUFFER payload = { 0 };

	TRY(perf_data_stream_payload(&data->files.stream, PERF_DATA_MAX_SECTION, &payload));
	perf_data_read_tracepoints(&data->header, reader_over(payload.bytes, payload.size));
	return NULL;
}

struct first_exec {
	uint64_t time_ns;
	string_id comm;
};

static void note_exec(struct perf_data_header *header, const struct perf_record *record,
		      struct first_exec *first)
{
	const struct perf_data_event *source = perf_data_event_of(header, record);
	struct event event;

	if (source && perf_decode_sideband(&source->layout, record, &event) &&
	    event.type == EVENT_EXEC && (!first->comm || event.time_ns < first->time_ns))
		*first = (struct first_exec){
			event.time_ns, catalog_add_string(&header->trace->catalog, event.comm)
		};
}

/*
 * The pipe form describes itself in records, all of which come before its first sample. The first
 * exec may be in any CPU's ring, so it is only known two rounds later.
 */
static struct error *read_preamble(struct perf_data_source *data)
{
	struct perf_data_header *header = &data->header;
	struct first_exec first = { 0 };
	struct perf_data_item item;
	bool has_sample = false;

	for (unsigned rounds = 0; rounds < 2 && !perf_data_queue_is_full(&data->queue);) {
		TRY(next_known(data, &item));
		if (!item.bytes)
			break;
		if (data->coresight)
			TRY(coresight_perf_note(data->coresight, &item));
		if (item.record.type < RECORD_FIRST_OF_PERF)
			TRY(perf_data_queue_add(&data->queue, &item));
		else if (item.record.type == RECORD_TRACING_DATA)
			TRY(read_piped_tracepoints(data));
		else if (item.record.type == RECORD_AUXTRACE_INFO)
			TRY(coresight_perf_create(&data->files, &item.record, &data->coresight));
		else
			TRY(perf_data_header_add(header, &item.record));
		if (item.record.type == PERF_RECORD_COMM)
			note_exec(header, &item.record, &first);
		if (item.record.type == PERF_RECORD_SAMPLE && !has_sample &&
		    !perf_data_doubts_program(header))
			break;
		has_sample |= item.record.type == PERF_RECORD_SAMPLE;
		rounds += has_sample && item.record.type == RECORD_FINISHED_ROUND;
	}
	perf_data_settle_command(header, perf_data_doubts_program(header)
						 ? trace_string(header->trace, first.comm)
						 : NULL);
	return NULL;
}

static struct error *end_round(struct perf_data_source *data, struct sink *sink)
{
	struct trace *trace = data->header.trace;

	TRY(perf_data_queue_end_round(&data->queue));
	if (data->files.stream.is_seekable)
		return NULL;
	/* perf may be writing to this pipe as things happen. */
	TRY(assembler_advance(data->events.assembler, trace->info.end_ns));
	return sink_tick(sink, trace->info.end_ns);
}

static struct error *take_item(struct perf_data_source *data, const struct perf_data_item *item,
			       struct sink *sink)
{
	if (data->coresight)
		TRY(coresight_perf_note(data->coresight, item));
	/* A finished round says nothing of a folder's other files, or of a hardware trace. */
	if (item->record.type == RECORD_FINISHED_ROUND && !data->header.has_parts &&
	    !data->coresight)
		return end_round(data, sink);
	if (item->record.type == RECORD_BUILD_ID)
		perf_data_read_build_id(&data->header, &item->record);
	if (item->record.type >= RECORD_FIRST_OF_PERF)
		return NULL;
	while (perf_data_queue_is_full(&data->queue)) {
		gaps_warn(&data->header.trace->gaps, GAP_OTHER,
			  "%s is too disordered to sort in full, so some faults may be misplaced",
			  data->header.path);
		TRY(perf_data_queue_release_oldest(&data->queue));
	}
	return perf_data_queue_add(&data->queue, item);
}

static struct error *push_with_trace(void *context, const struct perf_data_event *event,
				     const struct perf_record *record)
{
	struct perf_data_source *data = CONTAINER_OF(context, struct perf_data_source, events);

	TRY(perf_data_events_push(context, event, record));
	return coresight_perf_push(data->coresight, event, record);
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct perf_data_source *data = CONTAINER_OF(source, struct perf_data_source, source);
	struct perf_data_item item;

	perf_data_events_begin(&data->events, sink);
	while (!data->header.trace->stop_requested) {
		TRY(next_known(data, &item));
		if (!item.bytes)
			break;
		TRY(take_item(data, &item, sink));
	}
	if (data->coresight) {
		coresight_perf_begin(data->coresight, data->events.assembler);
		data->queue.deliver = push_with_trace;
	}
	TRY(perf_data_queue_finish(&data->queue));
	TRY(perf_data_deferred_finish(&data->deferred));
	if (data->coresight)
		TRY(coresight_perf_finish(data->coresight));
	warn_of_unknown(data);
	return perf_data_events_finish(&data->events);
}

static void destroy(struct source *source)
{
	struct perf_data_source *data = CONTAINER_OF(source, struct perf_data_source, source);

	coresight_perf_destroy(data->coresight);
	perf_data_events_free(&data->events);
	perf_data_deferred_free(&data->deferred);
	VECTOR_FREE(&data->unknown_types);
	perf_data_queue_free(&data->queue);
	VECTOR_FREE(&data->roles.of_event);
	perf_data_files_close(&data->files);
	perf_data_header_free(&data->header);
	free(data);
}

static void list_events(const struct perf_data_source *data)
{
	struct trace *trace = data->header.trace;

	for (size_t i = 0; i < data->header.events.count; i++) {
		const struct perf_data_event *event = &data->header.events.items[i];

		VECTOR_PUSH(&trace->samples.events,
			    (struct recorded_event){
				    .name = event->name,
				    .is_fault = data->roles.of_event.items[i].is_fault,
				    .is_tracepoint = event->type == PERF_TYPE_TRACEPOINT,
				    .sample_type = event->layout.sample_type,
			    });
	}
	trace->samples.has_details =
		trace_needs(trace, NEED_SAMPLE_DETAILS) && !data->roles.pairs && !data->coresight;
}

/* Samples have addresses and times; only the trace has the kernel's path. */
static void choose_between_trace_and_samples(struct perf_data_source *data)
{
	if (data->roles.has_faults && !trace_needs(data->header.trace, NEED_PATHS)) {
		coresight_perf_destroy(data->coresight);
		data->coresight = NULL;
	}
	VECTOR_EACH(role, &data->roles.of_event)
		role->is_fault &= !data->coresight;
}

static void join_deferred_chains(struct perf_data_source *data)
{
	VECTOR_EACH(event, &data->header.events) {
		if (event->defers_chains) {
			data->queue.deliver = perf_data_deferred_push;
			data->queue.context = &data->deferred;
		}
	}
}

/* perf record --kcore makes a folder, and copies this into it. */
static void find_kallsyms(const struct input *input, struct names *names)
{
	AUTO_FREE char *path = string_format("%s/kcore_dir/kallsyms", input->path);

	if (input->is_folder && access(path, F_OK) == 0)
		names_add_kallsyms(names, path);
}

static struct error *open_source(struct perf_data_source *data, struct input *input)
{
	struct trace *trace = data->header.trace;

	trace->format = TRACE_PERF_DATA;
	TRY(perf_data_files_open(&data->files, input, &data->header));
	TRY(read_preamble(data));
	find_kallsyms(input, trace->names);
	perf_data_header_name_events(&data->header);
	perf_data_choose_roles(&data->header, &data->roles);
	choose_between_trace_and_samples(data);
	list_events(data);
	if (data->coresight)
		return coresight_perf_open(data->coresight);
	join_deferred_chains(data);
	if (data->roles.has_faults)
		return NULL;

	AUTO_FREE char *explanation = perf_data_explain_no_faults(&data->header);

	if (!trace_needs(trace, NEED_ANY_INPUT))
		return error_remedy(error_new("%s", explanation), "%s", perf_data_record_advice);
	remark(&trace->remarks, REMARK_NOTE, "%s\n%s", explanation, perf_data_record_advice);
	return NULL;
}

static struct error *open_perf_data(struct input *input, struct trace *trace,
				    struct source **source)
{
	struct perf_data_source *data = NEW(struct perf_data_source);

	data->source = (struct source){ .run = run, .destroy = destroy };
	data->header = (struct perf_data_header){ .trace = trace, .path = input->path };
	data->queue = (struct perf_data_queue){ .header = &data->header,
						.deliver = perf_data_events_push,
						.context = &data->events,
						.spill_fd = -1 };
	data->deferred = (struct perf_data_deferred){ .events = &data->events, .spill_fd = -1 };
	data->events.header = &data->header;
	data->events.roles = &data->roles;

	struct error *error = open_source(data, input);

	if (error)
		destroy(&data->source);
	else
		*source = &data->source;
	return error;
}

const struct input_format perf_data_format = { .recognises = perf_data_files_recognise,
					       .open = open_perf_data,
					       .has_part = perf_data_files_has_part };
