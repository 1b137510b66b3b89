#if HAVE_CTF

#include "format/ctf/reader.h"

#include "format/ctf/fields.h"
#include "format/ctf/graph.h"
#include "format/ctf/salvage.h"

/* One stream, and the event or loss that is next in it. */
struct lane {
	struct ctf_port *port;
	const bt_stream_class *stream_class;
	bool has_clock;
	const bt_message *message;
	struct ctf_event event;
};

struct ctf_reader {
	struct ctf_description description;
	struct gaps *gaps;
	const bt_plugin *plugin;
	const bt_component_class_source *component;
	uint64_t protocol;
	path_list folders;
	struct ctf_copy copy; /* What the library reads in their place, if need be. */
	struct ctf_graph graph;
	struct map classes; /* By the library's address for each. */
	VECTOR(struct lane) lanes;
	VECTOR(struct lane *) heap; /* Those that have an event, earliest first. */
	bool first_is_used;
	bool is_described;
};

static void describe(struct ctf_reader *reader, const bt_stream *stream,
		     const bt_clock_class *clock)
{
	struct ctf_description *description = &reader->description;
	const bt_trace *trace = bt.bt_stream_borrow_trace_const(stream);
	int64_t seconds;
	uint64_t cycles;

	reader->is_described = true;
	for (uint64_t i = 0; i < bt.bt_trace_get_environment_entry_count(trace); i++) {
		struct ctf_setting setting = { 0 };
		const bt_value *value;

		bt.bt_trace_borrow_environment_entry_by_index_const(trace, i, &setting.name,
								    &value);
		if (bt.bt_value_get_type(value) == BT_VALUE_TYPE_STRING)
			setting.text = bt.bt_value_string_get(value);
		else
			setting.number = bt.bt_value_integer_signed_get(value);
		VECTOR_PUSH(&description->environment, setting);
	}
	if (!clock)
		return;
	bt.bt_clock_class_get_offset(clock, &seconds, &cycles);
	description->has_time_of_day = bt.bt_clock_class_origin_is_unix_epoch(clock);
	description->clock_offset_ns =
		(uint64_t)seconds * NS_PER_S +
		(bt.bt_clock_class_get_frequency(clock) == NS_PER_S ? cycles : 0);
}

static void begin_stream(struct ctf_reader *reader, struct lane *lane, const bt_stream *stream)
{
	lane->stream_class = bt.bt_stream_borrow_class_const(stream);

	const bt_clock_class *clock =
		bt.bt_stream_class_borrow_default_clock_class_const(lane->stream_class);

	lane->has_clock = clock;
	if (!reader->is_described)
		describe(reader, stream, clock);
}

static void take_time(const struct ctf_reader *reader, struct lane *lane,
		      const bt_clock_snapshot *snapshot)
{
	int64_t ns;

	if (bt.bt_clock_snapshot_get_ns_from_origin(snapshot, &ns))
		bt.bt_current_thread_clear_error();
	else
		lane->event.time_ns = (uint64_t)ns - reader->description.clock_offset_ns;
}

static void take_event(struct ctf_reader *reader, struct lane *lane)
{
	const bt_event *event = bt.bt_message_event_borrow_event_const(lane->message);
	const bt_event_class *from = bt.bt_event_borrow_class_const(event);
	struct ctf_class *class = map_get_pointer(&reader->classes, (uintptr_t)from);

	if (!class) {
		class = ctf_class_create(from);
		map_set_pointer(&reader->classes, (uintptr_t)from, class);
		VECTOR_PUSH(&reader->description.classes, class);
	}
	class->count++;
	lane->event.class = class;
	lane->event.context = bt.bt_event_borrow_common_context_field_const(event);
	lane->event.payload = bt.bt_event_borrow_payload_field_const(event);
	if (lane->has_clock)
		take_time(reader, lane,
			  bt.bt_message_event_borrow_default_clock_snapshot_const(lane->message));
}

static void take_loss(struct ctf_reader *reader, struct lane *lane, bool is_counted)
{
	const bt_message *message = lane->message;

	lane->event.class = NULL;
	if (!is_counted || !bt.bt_message_discarded_events_get_count(message, &lane->event.lost))
		lane->event.lost = UNMEASURED;
	if (is_counted &&
	    bt.bt_stream_class_discarded_events_have_default_clock_snapshots(lane->stream_class))
		take_time(
			reader, lane,
			bt.bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
				message));
	else if (!is_counted && bt.bt_stream_class_discarded_packets_have_default_clock_snapshots(
					lane->stream_class))
		take_time(
			reader, lane,
			bt.bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(
				message));
}

/* False at the stream's end. */
static bool advance(struct ctf_reader *reader, struct lane *lane)
{
	for (;;) {
		bt.bt_message_put_ref(lane->message);
		lane->message = ctf_graph_pull(&reader->graph, lane->port);
		if (!lane->message)
			break;

		bt_message_type type = bt.bt_message_get_type(lane->message);

		if (type == BT_MESSAGE_TYPE_EVENT) {
			take_event(reader, lane);
			return true;
		}
		if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS ||
		    type == BT_MESSAGE_TYPE_DISCARDED_PACKETS) {
			take_loss(reader, lane, type == BT_MESSAGE_TYPE_DISCARDED_EVENTS);
			return true;
		}
		if (type == BT_MESSAGE_TYPE_STREAM_BEGINNING)
			begin_stream(
				reader, lane,
				bt.bt_message_stream_beginning_borrow_stream_const(lane->message));
		else if (type == BT_MESSAGE_TYPE_PACKET_BEGINNING)
			lane->event.cpu = ctf_packet_cpu(
				bt.bt_message_packet_beginning_borrow_packet_const(lane->message));
	}
	if (lane->port->has_failed && !reader->description.is_damaged)
		gaps_warn(reader->gaps, GAP_DAMAGED,
			  "the trace in %s is damaged, so events are missing\n"
			  "for the details, run babeltrace2 on it",
			  reader->folders.items[0]);
	reader->description.is_damaged |= lane->port->has_failed;
	return false;
}

static bool is_earlier(const struct lane *a, const struct lane *b)
{
	return a->event.time_ns != b->event.time_ns ? a->event.time_ns < b->event.time_ns : a < b;
}

static void sift_down(struct lane **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		struct lane *lane = heap[at];

		child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], lane))
			return;
		heap[at] = heap[child];
		heap[child] = lane;
	}
}

const struct ctf_event *ctf_reader_next(struct ctf_reader *reader)
{
	struct lane **heap = reader->heap.items;

	if (reader->first_is_used && reader->heap.count) {
		if (!advance(reader, heap[0]))
			heap[0] = heap[--reader->heap.count];
		sift_down(heap, reader->heap.count, 0);
	}
	reader->first_is_used = true;
	return reader->heap.count ? &heap[0]->event : NULL;
}

static void stop(struct ctf_reader *reader)
{
	VECTOR_EACH(lane, &reader->lanes)
		bt.bt_message_put_ref(lane->message);
	VECTOR_EACH(class, &reader->description.classes)
		ctf_class_destroy(*class);
	ctf_graph_close(&reader->graph);
	VECTOR_FREE(&reader->lanes);
	VECTOR_FREE(&reader->heap);
	VECTOR_FREE(&reader->description.classes);
	VECTOR_FREE(&reader->description.environment);
	map_free(&reader->classes);
	reader->classes = (struct map){ 0 };
	reader->first_is_used = reader->is_described = false;
}

static struct error *start(struct ctf_reader *reader)
{
	const path_list *folders =
		reader->copy.folders.count ? &reader->copy.folders : &reader->folders;

	if (!ctf_graph_open(&reader->graph, reader->component, reader->protocol, folders))
		return ctf_library_error(reader->folders.items[0]);
	VECTOR_EACH(port, &reader->graph.ports)
		VECTOR_PUSH(&reader->lanes, (struct lane){ .port = port, .event.cpu = NO_CPU });
	VECTOR_EACH(lane, &reader->lanes)
		if (advance(reader, lane))
			VECTOR_PUSH(&reader->heap, lane);
	for (size_t i = reader->heap.count / 2; i--;)
		sift_down(reader->heap.items, reader->heap.count, i);
	return NULL;
}

struct error *ctf_reader_rewind(struct ctf_reader *reader)
{
	stop(reader);
	return start(reader);
}

static struct error *start_whole(struct ctf_reader *reader, const struct ctf_packet_layout *layout)
{
	if (ctf_needs_salvage(layout, &reader->folders))
		return error_new("cannot read the CTF trace in %s: it is damaged",
				 reader->folders.items[0]);
	if (ctf_is_version_2(reader->description.metadata))
		TRY(ctf_copy_if_packed(&reader->copy, &reader->folders));
	return start(reader);
}

static struct error *start_or_salvage(struct ctf_reader *reader)
{
	VECTOR_EACH(folder, &reader->folders)
		TRY(ctf_check_indexes(*folder));

	struct ctf_packet_layout layout = ctf_packet_layout(reader->description.metadata);
	struct error *error = start_whole(reader, &layout);

	if (!error)
		return NULL;
	ctf_copy_remove(&reader->copy);
	if (!ctf_salvage(&reader->copy, &layout, &reader->folders, reader->gaps))
		return error;
	reader->description.is_damaged = true;

	struct error *again = ctf_reader_rewind(reader);

	if (!again && reader->lanes.count) {
		error_free(error);
		return NULL;
	}
	return error_first(error, again);
}

enum worth { WORTH_NOTHING, WORTH_ANY, WORTH_KERNEL, WORTH_FAULTS };

static enum worth worth_of(const char *metadata)
{
	if (ctf_declares_faults(metadata))
		return WORTH_FAULTS;
	return ctf_is_kernel_trace(metadata) ? WORTH_KERNEL : WORTH_ANY;
}

static struct error *choose(struct ctf_reader *reader, const path_list *folders)
{
	char **chosen = &reader->description.metadata;
	enum worth best = WORTH_NOTHING;

	VECTOR_EACH(folder, folders) {
		AUTO_BUFFER text = { 0 };
		struct error *error = ctf_read_metadata(*folder, &text);

		if (error && !*chosen && folder == &folders->items[folders->count - 1])
			return error;
		if (error) {
			gaps_warn(reader->gaps, GAP_DAMAGED, "%s", error->message);
			reader->description.is_damaged = true;
			error_free(error);
			continue;
		}

		const char *metadata = buffer_string(&text);
		enum worth worth = worth_of(metadata);

		if (*chosen && ctf_is_same_trace(*chosen, metadata)) {
			VECTOR_PUSH(&reader->folders, string_copy(*folder));
		} else if (worth == WORTH_FAULTS && best == WORTH_FAULTS) {
			return error_remedy(
				error_new("there are several traces of faults here, which "
					  "may overlap or be from different machines"),
				"name one: -i %s\nor:       -i %s", reader->folders.items[0],
				*folder);
		} else if (worth > best) {
			path_list_free(&reader->folders);
			VECTOR_PUSH(&reader->folders, string_copy(*folder));
		} else {
			continue;
		}
		/* Metadata only grows, so the longest declares the most. */
		if (worth > best || strlen(metadata) > strlen(*chosen)) {
			free(*chosen);
			*chosen = string_copy(metadata);
		}
		best = MAX(best, worth);
	}
	return NULL;
}

struct error *ctf_reader_open(const path_list *folders, struct gaps *gaps,
			      struct ctf_reader **opened)
{
	struct ctf_reader *reader = NEW(struct ctf_reader);

	reader->gaps = gaps;

	struct error *error = ctf_library_load(&reader->plugin, &reader->component);

	error = error ?: choose(reader, folders);
	error = error
			?: ctf_library_choose_protocol(reader->description.metadata,
						       reader->folders.items[0], &reader->protocol);
	error = error ?: start_or_salvage(reader);
	if (error)
		ctf_reader_close(reader);
	else
		*opened = reader;
	return error;
}

void ctf_reader_close(struct ctf_reader *reader)
{
	if (!reader)
		return;
	stop(reader);
	if (reader->plugin)
		bt.bt_plugin_put_ref(reader->plugin);
	ctf_copy_remove(&reader->copy);
	path_list_free(&reader->folders);
	free(reader->description.metadata);
	free(reader);
}

const struct ctf_description *ctf_reader_description(const struct ctf_reader *reader)
{
	return &reader->description;
}

#endif
