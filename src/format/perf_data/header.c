#include "format/perf_data/header.h"

#include "base/file.h"

#include <inttypes.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", as a little-endian number. */

enum {
	WORD = 8,
	FILE_HEADER_SIZE = 104,
	FILE_HEADER_SIZE_WITHOUT_FEATURES = 72,
	SECTION_SIZE = 16,
	FEATURE_BITS = 256,
	FEATURE_HOSTNAME = 3,
	FIRST_ATTR_SIZE = 64,
	MAX_EVENTS = 65536,
	MAX_EVENT_IDS = 1 << 22,
	EVENT_UPDATE_NAME = 2,
};

/* Positions among the one-bit members of the attributes. */
enum attr_flag {
	ATTR_INHERIT = 1,
	ATTR_EXCLUDE_USER = 4,
	ATTR_EXCLUDE_KERNEL = 5,
	ATTR_FREQUENCY = 10,
	ATTR_ENABLE_ON_EXEC = 12,
	ATTR_MMAP_DATA = 17,
	ATTR_SAMPLE_ID_ALL = 18,
	ATTR_USE_CLOCK = 25,
	ATTR_CONTEXT_SWITCH = 26,
	ATTR_WRITE_BACKWARD = 27,
	ATTR_DEFER_CALLCHAIN = 38,
};

struct file_section {
	uint64_t offset;
	uint64_t size;
};

struct header_file {
	struct perf_data_header *header;
	int fd;
	uint64_t size;
};

bool perf_data_has_magic(const uint8_t *head, size_t size, bool *swapped)
{
	struct reader reader = reader_over(head, size);
	uint64_t magic = reader_u64(&reader);

	*swapped = magic != MAGIC;
	return magic == MAGIC || magic == __builtin_bswap64(MAGIC);
}

/* Compilers for big-endian machines fill each byte of a bit field from its top. */
static bool attr_has(const uint8_t flags[WORD], bool swapped, enum attr_flag flag)
{
	unsigned bit = swapped == HOST_IS_BIG_ENDIAN ? flag % 8 : 7 - flag % 8;

	return flags[flag / 8] >> bit & 1;
}

/* Members that an older file lacks read as zeros, and those of a newer one are passed over. */
static struct perf_data_event read_attr(struct reader attr)
{
	struct perf_data_event event = { .type = reader_u32(&attr) };
	uint8_t flags[WORD];

	reader_u32(&attr);
	event.config = reader_u64(&attr);
	event.period = reader_u64(&attr);
	event.layout.sample_type = reader_u64(&attr);
	event.layout.read_format = reader_u64(&attr);
	reader_copy(&attr, flags, sizeof(flags));
	reader_skip(&attr, offsetof(struct perf_event_attr, branch_sample_type) -
				   offsetof(struct perf_event_attr, wakeup_events));
	event.layout.branch_sample_type = reader_u64(&attr);
	event.layout.user_registers = reader_u64(&attr);
	reader_u32(&attr);
	event.has_monotonic_times = reader_u32(&attr) == CLOCK_MONOTONIC &&
				    attr_has(flags, attr.swapped, ATTR_USE_CLOCK);
	event.layout.interrupt_registers = reader_u64(&attr);
	event.layout.sample_id_all = attr_has(flags, attr.swapped, ATTR_SAMPLE_ID_ALL);
	event.by_frequency = attr_has(flags, attr.swapped, ATTR_FREQUENCY);
	event.excludes_user = attr_has(flags, attr.swapped, ATTR_EXCLUDE_USER);
	event.excludes_kernel = attr_has(flags, attr.swapped, ATTR_EXCLUDE_KERNEL);
	event.inherits = attr_has(flags, attr.swapped, ATTR_INHERIT);
	event.overwrites = attr_has(flags, attr.swapped, ATTR_WRITE_BACKWARD);
	event.starts_at_exec = attr_has(flags, attr.swapped, ATTR_ENABLE_ON_EXEC);
	event.sees_data_mappings = attr_has(flags, attr.swapped, ATTR_MMAP_DATA);
	event.sees_switches = attr_has(flags, attr.swapped, ATTR_CONTEXT_SWITCH);
	event.defers_chains = attr_has(flags, attr.swapped, ATTR_DEFER_CALLCHAIN);
	return event;
}

static struct error *damaged(const struct perf_data_header *header, const char *what)
{
	return error_remedy(error_new("%s is damaged or cut short: %s", header->path, what),
			    "copy it again from where it was recorded, or record again");
}

static struct error *add_event(struct perf_data_header *header, struct reader attr,
			       struct reader ids)
{
	if (attr.left < FIRST_ATTR_SIZE)
		return damaged(header, "an event's attributes are too short");
	if (header->events.count == MAX_EVENTS ||
	    (header->listed_ids += ids.left / WORD) > MAX_EVENT_IDS)
		return error_new("%s has more than the limit of %d events or %d event ids",
				 header->path, MAX_EVENTS, MAX_EVENT_IDS);
	VECTOR_PUSH(&header->events, read_attr(attr));
	while (ids.left >= WORD)
		map_set(&header->event_by_id, reader_u64(&ids), header->events.count);
	return NULL;
}

static struct file_section read_section(struct reader *reader)
{
	struct file_section section = { .offset = reader_u64(reader) };

	section.size = reader_u64(reader);
	return section;
}

static bool is_within(const struct header_file *file, struct file_section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

/* The reader has failed if the section isn't all there. */
static struct reader load(const struct header_file *file, struct file_section section,
			  struct buffer *room)
{
	struct reader reader = { .swapped = file->header->swapped, .failed = true };

	if (!is_within(file, section) || section.size > PERF_DATA_MAX_SECTION)
		return reader;

	char *bytes = buffer_room(room, (size_t)section.size);

	if (file_read_at(file->fd, section.offset, bytes, (size_t)section.size))
		reader = (struct reader){ (uint8_t *)bytes, (size_t)section.size, reader.swapped };
	return reader;
}

static struct error *read_events(const struct header_file *file, struct file_section section,
				 uint64_t entry_size)
{
	AUTO_BUFFER attr_room = { 0 };
	AUTO_BUFFER id_room = { 0 };
	struct reader entries = load(file, section, &attr_room);

	if (is_within(file, section) && section.size > PERF_DATA_MAX_SECTION)
		return error_new("%s has a list of events that is larger than the limit of %s",
				 file->header->path, show_size(PERF_DATA_MAX_SECTION).text);
	if (entries.failed || entry_size < SECTION_SIZE)
		return damaged(file->header, "its list of events is missing");
	while (entries.left >= entry_size) {
		struct reader attr = reader_slice(&entries, entry_size - SECTION_SIZE);
		struct reader ids = load(file, read_section(&entries), &id_room);

		if (ids.failed)
			return damaged(file->header, "an event's ids are missing");
		TRY(add_event(file->header, attr, ids));
	}
	return NULL;
}

/* The bitmap is of the recorder's longs, whose size shows only in where a usual bit falls. */
static void read_feature_bits(struct reader bitmap, bool present[FEATURE_BITS])
{
	struct reader first = bitmap;
	unsigned width = !(reader_u64(&first) >> FEATURE_HOSTNAME & 1) &&
					 bitmap.swapped != HOST_IS_BIG_ENDIAN
				 ? 32
				 : 64;
	uint64_t word = 0;

	for (unsigned bit = 0; bit < FEATURE_BITS; bit++) {
		if (bit % width == 0)
			word = width == 64 ? reader_u64(&bitmap) : reader_u32(&bitmap);
		present[bit] = word >> bit % width & 1;
	}
}

static void read_features(const struct header_file *file, struct reader bitmap)
{
	struct perf_data_header *header = file->header;
	struct file_section entry = { header->data_end, SECTION_SIZE };
	bool present[FEATURE_BITS];
	AUTO_BUFFER room = { 0 };

	read_feature_bits(bitmap, present);
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!present[feature])
			continue;

		struct reader reader = load(file, entry, &room);
		struct file_section section = read_section(&reader);

		entry.offset += SECTION_SIZE;
		if (!reader.failed && is_within(file, section) && !perf_data_wants_feature(feature))
			continue;
		if (!reader.failed)
			reader = load(file, section, &room);
		if (reader.failed)
			header->is_cut = true;
		else
			perf_data_read_feature(header, feature, reader);
	}
}

struct error *perf_data_header_read(struct perf_data_header *header, int fd, uint64_t file_size)
{
	const struct header_file file = { header, fd, file_size };
	AUTO_BUFFER room = { 0 };
	struct reader reader = load(&file, (struct file_section){ 0, FILE_HEADER_SIZE }, &room);

	reader_skip(&reader, WORD);

	uint64_t header_size = reader_u64(&reader);
	uint64_t entry_size = reader_u64(&reader);
	struct file_section events = read_section(&reader);
	struct file_section data = read_section(&reader);

	reader_skip(&reader, SECTION_SIZE);
	if (reader.failed || header_size < FILE_HEADER_SIZE_WITHOUT_FEATURES ||
	    data.offset < FILE_HEADER_SIZE_WITHOUT_FEATURES || data.size > UINT64_MAX - data.offset)
		return damaged(header, "its header can't be read");
	TRY(read_events(&file, events, entry_size));
	header->was_killed = !data.size;
	header->data_offset = data.offset;
	header->data_end = data.size ? data.offset + data.size : MAX(file_size, data.offset);
	header->is_cut = header->data_end > file_size;
	if (!header->was_killed && !header->is_cut && header_size >= FILE_HEADER_SIZE)
		read_features(&file, reader);
	return NULL;
}

static void read_event_update(struct perf_data_header *header, struct reader body)
{
	uint64_t what = reader_u64(&body);
	uint64_t number = map_get(&header->event_by_id, reader_u64(&body));
	const char *name = reader_string(&body);

	if (what == EVENT_UPDATE_NAME && number && *name)
		header->events.items[number - 1].name =
			catalog_add_string(&header->trace->catalog, name);
}

static void read_id_index(struct perf_data_header *header, struct reader body)
{
	struct reader entries = reader_array(&body, reader_u64(&body), (size_t)4 * WORD);

	while (entries.left && header->counted_cpus.count < MAX_EVENT_IDS) {
		uint64_t number = map_get(&header->event_by_id, reader_u64(&entries));

		reader_skip(&entries, WORD);

		uint64_t cpu = reader_u64(&entries), key = number << 32 | cpu;

		reader_skip(&entries, WORD);
		if (!number || cpu > INT32_MAX || map_get(&header->counted_cpus, key))
			continue;
		map_set(&header->counted_cpus, key, 1);
		header->events.items[number - 1].cpu_count++;
	}
}

struct error *perf_data_header_add(struct perf_data_header *header,
				   const struct perf_record *record)
{
	struct reader body = record->body;
	struct reader ahead = body;

	if (record->type == RECORD_ATTR) {
		reader_u32(&ahead);

		struct reader attr = reader_slice(&body, reader_u32(&ahead) ?: FIRST_ATTR_SIZE);

		return add_event(header, attr, body);
	}
	if (record->type == RECORD_FEATURE) {
		uint64_t feature = reader_u64(&body);

		perf_data_read_feature(header, feature, body);
	} else if (record->type == RECORD_BUILD_ID) {
		perf_data_read_build_id(header, record);
	} else if (record->type == RECORD_EVENT_UPDATE) {
		read_event_update(header, body);
	} else if (record->type == RECORD_ID_INDEX) {
		read_id_index(header, body);
	} else if (record->type == RECORD_THREAD_MAP) {
		/* It lists one thread, numbered -1, for whole CPUs. */
		header->is_system_wide = reader_u64(&body) == 1 && (int32_t)reader_u64(&body) == -1;
	}
	return NULL;
}

static char *usual_name(const struct perf_data_event *event)
{
	static const char *const hardware[] = { "cycles",	"instructions", "cache-references",
						"cache-misses", "branches",	"branch-misses",
						"bus-cycles" };
	static const char *const software[] = { "cpu-clock",	    "task-clock",
						"page-faults",	    "context-switches",
						"cpu-migrations",   "minor-faults",
						"major-faults",	    "alignment-faults",
						"emulation-faults", "dummy" };
	const char *modes = event->excludes_kernel ? ":u" : event->excludes_user ? ":k" : "";

	if (event->type == PERF_TYPE_HARDWARE && event->config < COUNT_OF(hardware))
		return string_format("%s%s", hardware[event->config], modes);
	if (event->type == PERF_TYPE_SOFTWARE && event->config < COUNT_OF(software))
		return string_format("%s%s", software[event->config], modes);
	if (event->type == PERF_TYPE_TRACEPOINT)
		return string_format("tracepoint %" PRIu64, event->config);
	return string_format("event 0x%" PRIx64 " of type %" PRIu32, event->config, event->type);
}

void perf_data_header_name_events(struct perf_data_header *header)
{
	VECTOR_EACH(event, &header->events) {
		if (event->name)
			continue;

		AUTO_FREE char *name = usual_name(event);

		event->name = catalog_add_string(&header->trace->catalog, name);
	}
}

void perf_data_header_free(struct perf_data_header *header)
{
	map_free_pointers(&header->build_ids, free);
	map_free(&header->event_by_id);
	map_free(&header->counted_cpus);
	VECTOR_FREE(&header->events);
	VECTOR_FREE(&header->words);
}

static uint64_t words_of(uint64_t sample_type, uint64_t members)
{
	return WORD * (uint64_t)__builtin_popcountll(sample_type & members);
}

/* perf sees to it that all events keep their id in the same place. */
static uint64_t id_of(const struct perf_layout *layout, const struct perf_record *record)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t type = layout->sample_type;
	struct reader body = record->body;
	struct perf_sample trailer;

	if (record->type != PERF_RECORD_SAMPLE)
		return perf_decode_trailer(layout, record, &trailer) ? trailer.id : 0;
	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;
	reader_skip(&body, type & PERF_SAMPLE_IDENTIFIER ? 0 : words_of(type, before));
	return reader_u64(&body);
}

const struct perf_data_event *perf_data_event_of(const struct perf_data_header *header,
						 const struct perf_record *record)
{
	const struct perf_data_event *first = header->events.items;

	if (header->events.count <= 1)
		return first;

	uint64_t id = id_of(&first->layout, record);
	uint64_t number = map_get(&header->event_by_id, id);

	if (number)
		return &first[number - 1];
	/* What perf makes up for things that were there already has the first event's shape. */
	return !id || record->type != PERF_RECORD_SAMPLE ? first : NULL;
}

void perf_data_find_build_id(const struct perf_data_header *header, const char *path,
			     struct file_identity *identity)
{
	if (identity->build_id_size || !header->build_ids.count)
		return;

	const struct file_identity *listed = map_get_pointer(
		&header->build_ids, catalog_add_string(&header->trace->catalog, path));

	if (listed) {
		identity->build_id_size = listed->build_id_size;
		memcpy(identity->build_id, listed->build_id, sizeof(identity->build_id));
	}
}
