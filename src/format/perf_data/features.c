#include "format/perf_data/header.h"

#include "base/text.h"

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNTS = 7,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_SAMPLE_TIMES = 21,
	FEATURE_FOLDER = 24,
	FEATURE_CLOCK = 29,
};

enum { MISC_BUILD_ID_SIZE = 1 << 15 };

string_id perf_data_read_text(struct perf_data_header *header, struct reader *body)
{
	struct reader text = reader_slice(body, reader_u32(body));

	return text.left && *text.next ? strings_add_bytes(&header->trace->catalog.strings,
							   (const char *)text.next, text.left)
				       : 0;
}

static void read_tracing_data(struct perf_data_header *header, struct reader *body)
{
	perf_data_read_tracepoints(header, *body);
}

/* Before sizes were recorded, a shorter id was padded with zeros. */
static uint32_t unpadded_size(const uint8_t id[MAX_BUILD_ID])
{
	static const uint8_t zeros[MAX_BUILD_ID];
	uint32_t size = MAX_BUILD_ID;

	while (size && memcmp(id + size - 4, zeros, 4) == 0)
		size -= 4;
	return size;
}

void perf_data_read_build_id(struct perf_data_header *header, const struct perf_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct file_identity identity = { 0 };
	struct reader body = record->body;

	reader_u32(&body);
	reader_copy(&body, identity.build_id, MAX_BUILD_ID);

	uint8_t size = reader_u8(&body);

	reader_skip(&body, 3);

	string_id path = catalog_add_string(&header->trace->catalog, reader_string(&body));

	if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	identity.build_id_size = record->misc & MISC_BUILD_ID_SIZE
					 ? MIN(size, MAX_BUILD_ID)
					 : unpadded_size(identity.build_id);
	memset(identity.build_id + identity.build_id_size, 0,
	       MAX_BUILD_ID - identity.build_id_size);

	struct file_identity *listed = map_get_pointer(&header->build_ids, path);

	if (!listed)
		map_set_pointer(&header->build_ids, path, memory_copy(&identity, sizeof(identity)));
	else if (memcmp(listed, &identity, sizeof(identity)) != 0)
		*listed =
			(struct file_identity){ 0 }; /* Two files had the path: it tells nothing. */
}

static void read_build_ids(struct perf_data_header *header, struct reader *body)
{
	for (struct perf_record record; perf_record_next(body, &record);)
		perf_data_read_build_id(header, &record);
}

static void read_hostname(struct perf_data_header *header, struct reader *body)
{
	header->trace->info.host = perf_data_read_text(header, body);
}

static void read_os_release(struct perf_data_header *header, struct reader *body)
{
	header->trace->info.kernel = perf_data_read_text(header, body);
}

static void read_arch(struct perf_data_header *header, struct reader *body)
{
	struct trace *trace = header->trace;

	trace->info.arch = perf_data_read_text(header, body);

	const char *arch = trace_string(trace, trace->info.arch) ?: "";

	/* These have one size of base page; on others, the kernel's build chooses. */
	if (text_equal(arch, "x86_64") || text_equal(arch, "i686") || text_starts(arch, "armv7"))
		trace->info.page_size = 4096;
}

static void read_cpu_counts(struct perf_data_header *header, struct reader *body)
{
	reader_u32(body);
	header->online_cpus = reader_u32(body);
}

static void read_event_names(struct perf_data_header *header, struct reader *body)
{
	uint32_t count = reader_u32(body);
	uint32_t attr_size = reader_u32(body);

	for (size_t i = 0; i < count && !body->failed; i++) {
		reader_skip(body, attr_size);

		uint32_t id_count = reader_u32(body);
		string_id name = perf_data_read_text(header, body);
		struct reader ids = reader_array(body, id_count, sizeof(uint64_t));
		uint64_t number =
			id_count ? map_get(&header->event_by_id, reader_u64(&ids)) : i + 1;

		if (name && number && number <= header->events.count)
			header->events.items[number - 1].name = name;
	}
}

static void read_sample_times(struct perf_data_header *header, struct reader *body)
{
	uint64_t first_ns = reader_u64(body);
	uint64_t last_ns = reader_u64(body);

	if (body->failed || first_ns > last_ns)
		return;
	header->trace->samples.first_ns = first_ns;
	header->trace->samples.last_ns = last_ns;
}

static void read_folder(struct perf_data_header *header, struct reader *body)
{
	header->has_parts = true;
}

static void read_clock(struct perf_data_header *header, struct reader *body)
{
	uint32_t version = reader_u32(body);

	reader_u32(body);

	uint64_t wall_clock_ns = reader_u64(body);
	uint64_t own_clock_ns = reader_u64(body);

	if (version == 1 && !body->failed)
		header->trace->samples.epoch_offset_ns = wall_clock_ns - own_clock_ns;
}

static void (*const readers[])(struct perf_data_header *header, struct reader *body) = {
	[FEATURE_TRACING_DATA] = read_tracing_data,
	[FEATURE_BUILD_ID] = read_build_ids,
	[FEATURE_HOSTNAME] = read_hostname,
	[FEATURE_OS_RELEASE] = read_os_release,
	[FEATURE_ARCH] = read_arch,
	[FEATURE_CPU_COUNTS] = read_cpu_counts,
	[FEATURE_COMMAND_LINE] = perf_data_read_command_line,
	[FEATURE_EVENT_NAMES] = read_event_names,
	[FEATURE_SAMPLE_TIMES] = read_sample_times,
	[FEATURE_FOLDER] = read_folder,
	[FEATURE_CLOCK] = read_clock,
};

bool perf_data_wants_feature(uint64_t feature)
{
	return feature < COUNT_OF(readers) && readers[feature];
}

void perf_data_read_feature(struct perf_data_header *header, uint64_t feature, struct reader body)
{
	if (perf_data_wants_feature(feature))
		readers[feature](header, &body);
}
