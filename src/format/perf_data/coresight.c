#include "format/perf_data/coresight.h"

#include "base/file.h"
#include "base/temporary.h"
#include "format/coresight/advice.h"
#include "format/coresight/decoder.h"

#define MAGIC_ETM4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum { AUXTRACE_CORESIGHT = 3, NEWEST_VERSION = 2, RECORD_HARDWARE_ID = 21 };
enum aux_flags {
	AUX_TRUNCATED = 1 << 0,
	AUX_OVERWRITE = 1 << 1,
	AUX_PARTIAL = 1 << 2,
	AUX_COLLISION = 1 << 3, /* A TRBE stopped at its buffer's end while the core ran on. */
	AUX_LOSSES = AUX_TRUNCATED | AUX_PARTIAL | AUX_COLLISION,
	AUX_UNFRAMED = 1 << 8,
};

struct cpu_unit {
	struct trace_unit unit;
	uint32_t sink; /* Trace ids are unique only among the units of one. */
	bool was_assigned; /* The kernel chose its id as it ran. */
	struct coresight_decoder *decoders[2]; /* Unframed, and that of its sink. */
};

struct chunk {
	uint64_t ring; /* A CPU's or a thread's. */
	uint64_t position; /* In all that the ring ever held. */
	uint64_t size;
	int fd;
	uint64_t file_offset;
	bool was_decoded;
};

struct coresight_perf {
	struct perf_data_files *files;
	const struct perf_data_header *header;
	uint32_t pmu_type;
	uint64_t version;
	VECTOR(struct cpu_unit) units;
	bool assigns_ids;
	VECTOR(struct chunk) chunks;
	int scratch_fd; /* Holds the chunks of a pipe. */
	uint64_t scratch_size;
	bool last_was_framed;
	bool overwrites;
	struct coresight_image image;
	struct coresight_flow flow;
};

static void read_unit(struct coresight_perf *perf, struct reader *body)
{
	enum { FIRST_ETM4_WORDS = 7, FIRST_ETM3_WORDS = 4 };
	uint64_t magic = reader_u64(body);
	struct trace_unit unit = { .is_ete = magic == MAGIC_ETE, .cpu = (int32_t)reader_u64(body) };
	uint64_t count = perf->version	       ? reader_u64(body)
			 : magic == MAGIC_ETM4 ? FIRST_ETM4_WORDS
					       : FIRST_ETM3_WORDS;
	struct reader words = reader_array(body, count, sizeof(uint64_t));

	unit.configuration = (uint32_t)reader_u64(&words);
	unit.trace_id = (uint32_t)reader_u64(&words);
	for (size_t i = 0; i < 3; i++)
		unit.identity[i] = (uint32_t)reader_u64(&words);
	unit.identity[8] = (uint32_t)reader_u64(&words);
	reader_u64(&words);
	unit.architecture = unit.is_ete ? (uint32_t)reader_u64(&words) : 0;
	if (!words.failed && (magic == MAGIC_ETM4 || magic == MAGIC_ETE))
		VECTOR_PUSH(&perf->units, (struct cpu_unit){ unit });
}

struct error *coresight_perf_create(struct perf_data_files *files, const struct perf_record *record,
				    struct coresight_perf **created)
{
	struct reader body = record->body;

	if (*created || reader_u32(&body) != AUXTRACE_CORESIGHT)
		return NULL;

	struct coresight_perf *perf = *created = NEW(struct coresight_perf);
	struct trace *trace = files->header->trace;

	*perf = (struct coresight_perf){ .files = files,
					 .header = files->header,
					 .scratch_fd = -1,
					 .last_was_framed = true,
					 .image.trace = trace,
					 .flow = { .trace = trace, .tid = NO_PID } };
	reader_u32(&body);
	perf->version = reader_u64(&body);

	uint64_t type_and_cpus = reader_u64(&body);

	perf->pmu_type = (uint32_t)(type_and_cpus >> 32);
	reader_u64(&body);
	for (uint32_t cpus = (uint32_t)type_and_cpus; cpus && !body.failed; cpus--)
		read_unit(perf, &body);
	VECTOR_EACH(event, &files->header->events)
		if (event->type == perf->pmu_type && !event->name)
			event->name = catalog_add_string(&trace->catalog, "cs_etm");
	return NULL;
}

struct error *coresight_perf_open(struct coresight_perf *perf)
{
	const struct input *input = perf->files->input;
	struct trace *trace = perf->flow.trace;
	int kcore = input->is_folder ? file_open_regular(input->fd, "kcore_dir/kcore") : -1;

	if (kcore >= 0 && !coresight_image_add_elf(&perf->image, kcore, 0))
		gaps_warn(&trace->gaps, GAP_NAMES,
			  "%s/kcore_dir/kcore is not used: it is not an ELF file", input->path);
	if (perf->version > NEWEST_VERSION)
		return error_new(
			"%s describes its CoreSight trace in version %s, and pgflt reads up to %d",
			input->path, show_count(perf->version).text, NEWEST_VERSION);
	if (!perf->units.count)
		return error_new(
			"the CoreSight trace in %s is from no ETMv4 or ETE unit, and pgflt "
			"decodes no other",
			input->path);
	coresight_describe(trace);
	return coresight_decoder_check();
}

static struct cpu_unit *unit_of(const struct coresight_perf *perf, int32_t cpu)
{
	VECTOR_EACH(unit, &perf->units)
		if (unit->unit.cpu == cpu)
			return unit;
	return NULL;
}

static void note_hardware_id(struct coresight_perf *perf, const struct perf_record *record)
{
	const struct perf_data_event *event = perf_data_event_of(perf->header, record);
	struct reader body = record->body;
	uint64_t id = reader_u64(&body);
	struct perf_sample trailer;
	struct cpu_unit *unit = event && perf_decode_trailer(&event->layout, record, &trailer)
					? unit_of(perf, trailer.cpu)
					: NULL;

	if (!unit)
		return;
	unit->unit.trace_id = (uint8_t)id;
	unit->sink = (uint32_t)(id >> 8);
	unit->was_assigned = perf->assigns_ids = true;
}

static uint64_t ring_of(int32_t cpu, int32_t tid)
{
	return cpu == NO_CPU ? UINT64_C(1) << 32 | (uint32_t)tid : (uint32_t)cpu;
}

static struct error *keep_piped(struct coresight_perf *perf, struct chunk *chunk)
{
	struct perf_data_stream *stream = &perf->files->stream;
	AUTO_BUFFER bytes = { 0 };

	if (perf->scratch_fd < 0)
		TRY(temporary_open_unnamed(&perf->scratch_fd));
	chunk->fd = perf->scratch_fd;
	chunk->file_offset = perf->scratch_size;
	for (chunk->size = 0; stream->payload_left; chunk->size += bytes.size) {
		bytes.size = 0;
		TRY(perf_data_stream_payload(stream, MIB, &bytes));
		TRY(file_write_all(chunk->fd, "a temporary file", bytes.bytes, bytes.size));
	}
	perf->scratch_size += chunk->size;
	return NULL;
}

struct error *coresight_perf_note(struct coresight_perf *perf, const struct perf_data_item *item)
{
	struct perf_data_stream *stream = &perf->files->stream;
	struct reader body = item->record.body;

	if (item->record.type == RECORD_HARDWARE_ID)
		note_hardware_id(perf, &item->record);
	if (item->record.type != RECORD_AUXTRACE)
		return NULL;
	reader_u64(&body);

	struct chunk chunk = { .position = reader_u64(&body), .fd = item->fd };

	reader_skip(&body, sizeof(uint64_t) + sizeof(uint32_t));

	int32_t tid = (int32_t)reader_u32(&body);

	chunk.ring = ring_of((int32_t)reader_u32(&body), tid);
	if (item->fd < 0) {
		TRY(keep_piped(perf, &chunk));
	} else {
		chunk.file_offset = stream->good_until;
		while (stream->payload_left)
			TRY(perf_data_stream_payload(stream, SIZE_MAX, NULL));
		chunk.size = stream->good_until - chunk.file_offset;
	}
	if (chunk.size)
		VECTOR_PUSH(&perf->chunks, chunk);
	return NULL;
}

static int compare_chunks(const void *a, const void *b)
{
	const struct chunk *first = a, *second = b;

	return COMPARE(first->ring, second->ring) ?: COMPARE(first->position, second->position);
}

void coresight_perf_begin(struct coresight_perf *perf, struct assembler *assembler)
{
	perf->flow.assembler = assembler;
	VECTOR_SORT(&perf->chunks, compare_chunks);
}

/* The last of the ring's chunks that begins at or before `position`, if it reaches that far. */
static struct chunk *chunk_at(const struct coresight_perf *perf, uint64_t ring, uint64_t position)
{
	const struct chunk wanted = { .ring = ring, .position = position };
	size_t low = 0;

	for (size_t high = perf->chunks.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_chunks(&perf->chunks.items[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}

	struct chunk *chunk = low ? &perf->chunks.items[low - 1] : NULL;

	return chunk && chunk->ring == ring && position - chunk->position < chunk->size ? chunk
											: NULL;
}

static struct error *decoder_for(struct coresight_perf *perf, int32_t cpu, bool framed,
				 struct coresight_decoder **decoder)
{
	AUTO_FREE struct trace_unit *sharing = memory_zeroed(perf->units.count, sizeof(*sharing));
	struct cpu_unit *known = unit_of(perf, cpu);
	struct cpu_unit *owner = framed ? NULL : known ?: perf->units.items;
	size_t count = 0;

	VECTOR_EACH(unit, &perf->units) {
		if (!framed || (perf->assigns_ids && !unit->was_assigned) ||
		    (known && known->was_assigned && unit->sink != known->sink) ||
		    (owner && unit->sink != owner->sink))
			continue;
		owner = owner ?: unit;
		sharing[count++] = unit->unit;
	}
	if (!owner)
		return error_new("%s has trace from a CPU that it doesn't describe",
				 perf->header->path);
	if (!framed) {
		sharing[count++] = owner->unit;
		sharing->cpu = known ? cpu : NO_CPU;
	}
	if (!owner->decoders[framed])
		TRY(error_context(coresight_decoder_create(sharing, count, framed, &perf->image,
							   &perf->flow, &owner->decoders[framed]),
				  "%s", perf->header->path));
	*decoder = owner->decoders[framed];
	return NULL;
}

static struct error *decode(struct coresight_perf *perf, struct chunk *chunk, int32_t cpu,
			    uint64_t position, uint64_t size)
{
	struct coresight_decoder *decoder = NULL;

	chunk->was_decoded = true;
	TRY(decoder_for(perf, cpu, perf->last_was_framed, &decoder));
	TRY(coresight_decoder_read(decoder, perf->header->path, chunk->fd,
				   chunk->file_offset + position - chunk->position, size));
	return coresight_decoder_break(decoder);
}

static struct error *on_aux(struct coresight_perf *perf, struct reader body,
			    const struct perf_sample *trailer)
{
	uint64_t position = reader_u64(&body);
	uint64_t size = reader_u64(&body);
	uint64_t flags = reader_u64(&body);
	/* In a ring that is overwritten, the position is that of the stretch's end. */
	uint64_t inside = flags & AUX_OVERWRITE ? position - 1 : position;
	struct chunk *chunk = chunk_at(perf, ring_of(trailer->cpu, trailer->tid), inside)
				      ?: chunk_at(perf, ring_of(NO_CPU, trailer->tid), inside);

	perf->overwrites |= (flags & AUX_OVERWRITE) != 0;
	/* A driver that finds no room reports its loss with no trace at all. */
	if (!size || (!chunk && flags & AUX_OVERWRITE)) {
		perf->flow.counts.losses += (flags & AUX_LOSSES) != 0;
		return size || flags & AUX_LOSSES ? coresight_flow_abandon(&perf->flow) : NULL;
	}
	if (chunk && flags & AUX_OVERWRITE) {
		size = MIN(size, position - chunk->position);
		position -= size;
	}

	uint64_t held = chunk ? MIN(size, chunk->size - (position - chunk->position)) : 0;
	bool has_gap = flags & AUX_LOSSES || held < size;

	perf->last_was_framed = !(flags & AUX_UNFRAMED);
	perf->flow.counts.losses += has_gap;
	TRY(has_gap ? coresight_flow_abandon(&perf->flow) : NULL);
	/* A stretch of a CPU's ring may hold many threads, which the trace itself must name. */
	perf->flow.tid = chunk && chunk->ring >> 32 ? trailer->tid : NO_PID;
	TRY(chunk ? decode(perf, chunk, trailer->cpu, position, held) : NULL);
	return has_gap ? coresight_flow_abandon(&perf->flow) : NULL;
}

struct error *coresight_perf_push(struct coresight_perf *perf, const struct perf_data_event *event,
				  const struct perf_record *record)
{
	struct perf_sample trailer;
	struct event sideband;

	if (!event || record->type == PERF_RECORD_SAMPLE ||
	    !perf_decode_trailer(&event->layout, record, &trailer) ||
	    !perf_decode_sideband(&event->layout, record, &sideband))
		return NULL;
	if (sideband.pid > 0 && sideband.tid > 0)
		map_set(&perf->flow.processes, (uint32_t)sideband.tid, (uint32_t)sideband.pid);
	return record->type == PERF_RECORD_AUX ? on_aux(perf, record->body, &trailer) : NULL;
}

struct error *coresight_perf_finish(struct coresight_perf *perf)
{
	struct trace *trace = perf->flow.trace;
	struct coresight_capture capture = { .by_perf = true,
					     .overwrites = perf->overwrites,
					     .has_filter = perf->header->event_filter };

	TRY(coresight_flow_abandon(&perf->flow));
	VECTOR_EACH(chunk, &perf->chunks) {
		bool is_thread = chunk->ring >> 32;

		perf->flow.tid = is_thread ? (int32_t)chunk->ring : NO_PID;
		if (!chunk->was_decoded)
			TRY(decode(perf, chunk, is_thread ? NO_CPU : (int32_t)chunk->ring,
				   chunk->position, chunk->size));
		TRY(coresight_flow_abandon(&perf->flow));
	}
	VECTOR_EACH(event, &perf->header->events) {
		if (event->type != perf->pmu_type)
			continue;
		capture.excludes_kernel = event->excludes_kernel;
		capture.event = trace_string(trace, event->name);
	}
	coresight_diagnose(trace, perf->header->path, &perf->flow.counts, &capture);
	return NULL;
}

void coresight_perf_destroy(struct coresight_perf *perf)
{
	if (!perf)
		return;
	VECTOR_EACH(unit, &perf->units)
		for (size_t i = 0; i < COUNT_OF(unit->decoders); i++)
			coresight_decoder_destroy(unit->decoders[i]);
	VECTOR_FREE(&perf->units);
	VECTOR_FREE(&perf->chunks);
	cleanup_close(&perf->scratch_fd);
	coresight_flow_free(&perf->flow);
	coresight_image_free(&perf->image);
	free(perf);
}
