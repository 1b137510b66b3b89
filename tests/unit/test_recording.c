/* Seeded properties of the recording: a round trip, a cut at any byte, damage at any byte. */
#include "format/recording.h"
#include "format/recording_chunks.h"
#include "format/recording_records.h"
#include "unit.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { TICK_EVERY = 40 };

/* Spells out each fault and notice without ids, a line each, so that two traces can be compared. */
struct transcript {
	struct sink sink;
	struct trace *trace;
	struct buffer text;
	uint64_t faults;
};

static void spell_numbers(struct transcript *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_hex(&out->text, numbers[i]);
	buffer_char(&out->text, ' ');
}

#define SPELL(out, ...) \
	spell_numbers(out, (uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

static void spell_string(struct transcript *out, string_id id)
{
	text_json(&out->text, trace_string(out->trace, id));
}

static void spell_task(struct transcript *out, task_id id)
{
	const struct task *task = catalog_task(&out->trace->catalog, id);

	SPELL(out, (uint64_t)task->pid, (uint64_t)task->tid, !task->image);
	spell_string(out, task->comm);
	spell_string(out, task->cgroup);
}

static void spell_object(struct transcript *out, object_id id)
{
	const struct object *object = catalog_object(&out->trace->catalog, id);
	const struct file_identity *file = &object->identity;

	SPELL(out, object->type, (uint64_t)object->pid, object->variant, file->inode,
	      file->generation, file->device_major, file->device_minor, file->build_id_size,
	      hash_bytes(file->build_id, MAX_BUILD_ID));
	spell_string(out, object->path);
	spell_string(out, object->name);
}

static void spell_mapping(struct transcript *out, mapping_id id)
{
	const struct mapping *mapping = catalog_mapping(&out->trace->catalog, id);

	SPELL(out, mapping->start, mapping->end, mapping->file_offset, mapping->bias, mapping->type,
	      mapping->flags);
	spell_object(out, mapping->object);
	spell_string(out, mapping->region);
}

static void spell_site(struct transcript *out, site_id id)
{
	const struct site *site = catalog_site(&out->trace->catalog, id);
	struct code_name name = names_code(out->trace->names, id);
	struct source_lines source = names_source(out->trace->names, id);

	SPELL(out, site->offset, site->is_return, name.address, name.function_offset);
	spell_object(out, site->object);
	spell_string(out, name.function);
	spell_string(out, name.object);
	for (size_t i = 0; i < source.count; i++) {
		spell_string(out, source.lines[i].function);
		spell_string(out, source.lines[i].place);
	}
}

static void spell_stack(struct transcript *out, stack_id id)
{
	for (; id; id = catalog_frame(&out->trace->catalog, id)->caller) {
		SPELL(out, catalog_frame(&out->trace->catalog, id)->ip);
		spell_site(out, catalog_frame(&out->trace->catalog, id)->site);
	}
}

static struct error *spell_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct transcript *out = CONTAINER_OF(sink, struct transcript, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		SPELL(out, fault->time_ns, fault->duration_ns, fault->blocked_ns, fault->ip,
		      fault->address, fault->weight, (uint64_t)fault->cpu, fault->evidence,
		      fault->type, fault->mode, fault->access, fault->page_shift);
		spell_task(out, fault->task);
		spell_site(out, fault->site);
		spell_mapping(out, fault->mapping);
		spell_stack(out, fault->stack);
		buffer_char(&out->text, '\n');
		totals_count(&out->trace->totals, fault);
		out->faults++;
	}
	return NULL;
}

static struct error *spell_notice(struct sink *sink, const struct notice *notice)
{
	struct transcript *out = CONTAINER_OF(sink, struct transcript, sink);

	SPELL(out, notice->type, notice->time_ns, (uint64_t)notice->cpu);
	spell_task(out, notice->task);
	if (notice->type == NOTICE_LOSS) {
		SPELL(out, notice->loss.faults, notice->loss.records, notice->loss.until_ns);
	} else if (notice->type == NOTICE_SYSCALL) {
		SPELL(out, notice->syscall.duration_ns, (uint64_t)notice->syscall.result);
		spell_numbers(out, notice->syscall.arguments, SYSCALL_ARGUMENTS);
		spell_string(out, notice->syscall.name);
		spell_string(out, notice->syscall.parameters);
	} else if (notice->type == NOTICE_MAP) {
		spell_mapping(out, notice->mapping);
	} else if (notice->type == NOTICE_RELEASE) {
		SPELL(out, notice->release.start, notice->release.end, notice->release.cause);
		spell_site(out, notice->release.site);
		spell_stack(out, notice->release.stack);
	} else if (notice->type == NOTICE_FORK) {
		spell_task(out, notice->parent);
	} else if (notice->type == NOTICE_EXIT) {
		SPELL(out, notice->image_ends);
	}
	buffer_char(&out->text, '\n');
	return NULL;
}

static void transcript_init(struct transcript *transcript)
{
	struct needs needs = { .mappings = true, .source_lines = true };

	*transcript =
		(struct transcript){ .sink = { spell_faults, spell_notice },
				     .trace = trace_create(&needs, &(struct names_options){ 0 }) };
}

static void transcript_free(struct transcript *transcript)
{
	trace_destroy(transcript->trace);
	buffer_free(&transcript->text);
}

#define AUTO_TRANSCRIPT CLEANUP(transcript_free) struct transcript

struct inventor {
	struct trace *trace;
	uint64_t seed;
};

static uint32_t pick(struct inventor *inventor, uint32_t limit)
{
	return (uint32_t)random_below(&inventor->seed, limit);
}

/* Of any length in bits, with both extremes common. */
static uint64_t any_number(struct inventor *inventor)
{
	uint32_t bits = pick(inventor, 70);

	if (bits >= 64)
		return bits & 1 ? UINT64_MAX : 0;
	return random_below(&inventor->seed, UINT64_MAX) >> bits;
}

static string_id any_string(struct inventor *inventor)
{
	char text[6] = "";

	for (uint32_t i = pick(inventor, sizeof(text)); i--;)
		text[i] = (char)(1 + pick(inventor, 255));
	return catalog_add_string(&inventor->trace->catalog, text);
}

/* An id in the table, or 0. */
static uint32_t any_of(struct inventor *inventor, const struct table *table)
{
	return pick(inventor, table->count);
}

static void invent_site(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	site_id next = catalog->sites.count;
	struct site site = { any_number(inventor), any_of(inventor, &catalog->objects),
			     pick(inventor, 2) };
	struct code_name name = { any_number(inventor), any_number(inventor), any_string(inventor),
				  any_string(inventor) };
	struct source_line lines[] = { { any_string(inventor), any_string(inventor) },
				       { any_string(inventor), any_string(inventor) } };

	if (catalog_add_site(catalog, &site) != next)
		return;
	names_learn_code(inventor->trace->names, next, &name);
	names_learn_source(inventor->trace->names, next,
			   (struct source_lines){ lines, 1 + pick(inventor, 2) });
}

static void invent_definitions(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	struct task task = { (int32_t)pick(inventor, 99) - 1,
			     INT32_MAX - (int32_t)pick(inventor, 9), any_string(inventor),
			     any_string(inventor), pick(inventor, 9) };
	struct object object = { { any_number(inventor), any_number(inventor), pick(inventor, 999),
				   pick(inventor, 999), pick(inventor, MAX_BUILD_ID + 1) },
				 any_string(inventor),
				 OBJECT_FILE,
				 (int32_t)pick(inventor, 9) - 1,
				 pick(inventor, 2) };

	for (uint32_t i = 0; i < object.identity.build_id_size; i++)
		object.identity.build_id[i] = (uint8_t)pick(inventor, 256);
	catalog_add_task(catalog, &task);

	uint64_t ends[] = { any_number(inventor), any_number(inventor) };
	struct mapping mapping = { MIN(ends[0], ends[1]),
				   MAX(ends[0], ends[1]),
				   any_number(inventor),
				   any_number(inventor),
				   catalog_add_object(catalog, &object),
				   any_string(inventor),
				   pick(inventor, REGION_TYPES),
				   pick(inventor, 64) };

	catalog_add_mapping(catalog, &mapping);
	invent_site(inventor);
	catalog_add_frame(catalog,
			  &(struct frame){ any_number(inventor), any_of(inventor, &catalog->sites),
					   any_of(inventor, &catalog->frames) });
}

/* Most faults resemble the one before, as real ones do. */
static void invent_fault(struct inventor *inventor, struct fault *fault)
{
	struct catalog *catalog = &inventor->trace->catalog;

	if (!pick(inventor, 4))
		*fault = (struct fault){ .ip = any_number(inventor),
					 .weight = (uint32_t)any_number(inventor),
					 .task = any_of(inventor, &catalog->tasks),
					 .site = any_of(inventor, &catalog->sites),
					 .mapping = any_of(inventor, &catalog->mappings),
					 .stack = any_of(inventor, &catalog->frames),
					 .cpu = (int32_t)pick(inventor, 300) - 1,
					 .evidence = (uint16_t)any_number(inventor),
					 .type = (uint8_t)pick(inventor, FAULT_TYPES),
					 .mode = (uint8_t)pick(inventor, MODES),
					 .access = (uint8_t)pick(inventor, ACCESSES),
					 .page_shift = (uint8_t)pick(inventor, 64) };
	fault->time_ns = any_number(inventor);
	fault->duration_ns = any_number(inventor);
	fault->blocked_ns = any_number(inventor);
	fault->address = any_number(inventor);
}

static struct notice invent_notice(struct inventor *inventor)
{
	struct catalog *catalog = &inventor->trace->catalog;
	struct notice notice = { .type = (enum notice_type)pick(inventor, NOTICE_TYPES),
				 .cpu = (int32_t)pick(inventor, 9) - 1,
				 .time_ns = any_number(inventor),
				 .task = any_of(inventor, &catalog->tasks) };

	if (notice.type == NOTICE_LOSS) {
		notice.loss = (struct loss){ any_number(inventor), any_number(inventor),
					     any_number(inventor) };
	} else if (notice.type == NOTICE_SYSCALL) {
		notice.syscall = (struct syscall){ .duration_ns = any_number(inventor),
						   .result = (int64_t)any_number(inventor),
						   .name = any_string(inventor),
						   .parameters = any_string(inventor) };
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			notice.syscall.arguments[i] = any_number(inventor);
	} else if (notice.type == NOTICE_MAP) {
		notice.mapping = any_of(inventor, &catalog->mappings);
	} else if (notice.type == NOTICE_RELEASE) {
		notice.release = (struct release){ any_number(inventor), any_number(inventor),
						   any_of(inventor, &catalog->sites),
						   any_of(inventor, &catalog->frames),
						   pick(inventor, RELEASE_CAUSES) };
	} else if (notice.type == NOTICE_FORK) {
		notice.parent = any_of(inventor, &catalog->tasks);
	} else if (notice.type == NOTICE_EXIT) {
		notice.image_ends = pick(inventor, 2);
	}
	return notice;
}

static void record_invented(uint64_t seed, size_t steps, size_t tick_every,
			    struct transcript *truth, struct buffer *file)
{
	struct inventor inventor = { truth->trace, seed };
	struct stream output = { .fd = memfd_create("recording", 0) };
	struct recording_progress progress = { 0 };
	struct fault fault = { 0 };
	struct sink *sink;

	truth->trace->info.host = catalog_add_string(&truth->trace->catalog, "a host");
	assert_succeeds(recording_sink_create(truth->trace, &output,
					      &(struct recording_options){ 0 }, &progress, &sink));
	for (size_t step = 1; step <= steps; step++) {
		if (step < 2000 && !pick(&inventor, 20))
			invent_definitions(&inventor);
		if (pick(&inventor, 8)) {
			invent_fault(&inventor, &fault);
			assert_succeeds(sink_faults(&truth->sink, &fault, 1)
						?: sink_faults(sink, &fault, 1));
		} else {
			struct notice notice = invent_notice(&inventor);

			assert_succeeds(sink_notice(&truth->sink, &notice)
						?: sink_notice(sink, &notice));
		}
		if (step % tick_every == 0)
			assert_succeeds(sink_tick(sink, step * NS_PER_S));
	}
	truth->trace->totals.lost = 7;
	truth->trace->totals.kernel_count = 12345;
	truth->trace->totals.kernel_major = 45;
	truth->trace->info.end_ns = 999;
	assert_succeeds(sink_finish(sink));
	sink_destroy(sink);
	lseek(output.fd, 0, SEEK_SET);
	assert_succeeds(file_read_fd(output.fd, "recording", SIZE_MAX, file));
	assert_int_equal(progress.bytes, file->size);
	buffer_free(&output.buffer);
	close(output.fd);
}

/* False if the file was refused. */
static bool read_back(const void *bytes, size_t size, struct transcript *transcript)
{
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", fd);
	struct source *source = NULL;
	struct input *input;

	transcript_init(transcript);
	assert_succeeds(file_write_all(fd, path, bytes, size) ?: input_open(path, &input));

	struct error *refusal = formats_open(input, transcript->trace, &source);
	bool was_read = !refusal;

	if (was_read)
		assert_succeeds(source->run(source, &transcript->sink));
	error_free(refusal);
	source_destroy(source);
	input_close(input);
	return was_read;
}

static bool warned(const struct transcript *transcript, const char *words)
{
	const struct remarks *remarks = &transcript->trace->remarks;

	for (size_t i = 0; i < remarks->levels.count; i++)
		if (remarks->levels.items[i] == REMARK_WARNING &&
		    strstr(strings_get(&remarks->said, (string_id)i + 1), words))
			return transcript->trace->info.flags & TRACE_INCOMPLETE;
	return false;
}

static size_t common_start(const struct buffer *a, const struct buffer *b)
{
	size_t size = 0;

	while (size < MIN(a->size, b->size) && a->bytes[size] == b->bytes[size])
		size++;
	return size;
}

static void everything_comes_back(void **state)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		AUTO_TRANSCRIPT truth, copy;
		AUTO_BUFFER file = { 0 };

		transcript_init(&truth);
		/* The last fills several chunks with no help from the clock. */
		record_invented(seed, seed < 30 ? (seed - 1) * 50 : 50000,
				seed < 30 ? TICK_EVERY : SIZE_MAX, &truth, &file);
		assert_true(read_back(file.bytes, file.size, &copy));
		assert_int_equal(common_start(&truth.text, &copy.text), truth.text.size);
		assert_int_equal(copy.text.size, truth.text.size);
		assert_memory_equal(&copy.trace->totals, &truth.trace->totals,
				    sizeof(struct totals));
		assert_string_equal(trace_string(copy.trace, copy.trace->info.host), "a host");
		assert_int_equal(copy.trace->info.end_ns, 999);
		assert_false(copy.trace->info.flags & TRACE_INCOMPLETE);
	}
}

static void a_cut_at_any_byte_gives_a_beginning_and_a_warning(void **state)
{
	AUTO_TRANSCRIPT truth;
	AUTO_BUFFER file = { 0 };
	uint64_t faults = 0;
	size_t gains = 0;

	transcript_init(&truth);
	record_invented(41, 50, 10, &truth, &file);
	for (size_t size = 1; size < file.size; size++) {
		AUTO_TRANSCRIPT part;

		assert_int_equal(read_back(file.bytes, size, &part), size >= 12);
		assert_int_equal(common_start(&truth.text, &part.text), part.text.size);
		assert_true(size < 12 || warned(&part, "cut short"));
		assert_false(warned(&part, "damaged"));
		assert_int_equal(part.trace->totals.kernel_count, UNMEASURED);
		assert_true(part.faults >= faults);
		gains += part.faults > faults;
		faults = part.faults;
	}
	assert_int_equal(faults, truth.faults);
	assert_true(gains >= 2);
}

/* Whether `part` is `whole` less one run of bytes. */
static bool lacks_one_run(const struct buffer *whole, const struct buffer *part)
{
	size_t same = common_start(whole, part);
	size_t rest = part->size - same;

	return part->size <= whole->size &&
	       (!rest || !memcmp(part->bytes + same, whole->bytes + whole->size - rest, rest));
}

static void damage_at_any_byte_costs_one_chunk_at_most(void **state)
{
	AUTO_TRANSCRIPT truth;
	AUTO_BUFFER file = { 0 };
	uint64_t seed = 3;
	size_t losses = 0;

	transcript_init(&truth);
	record_invented(42, 50, 10, &truth, &file);
	for (size_t place = 12; place < file.size; place++) {
		AUTO_FREE uint8_t *bytes = memory_copy(file.bytes, file.size);
		bool drops_the_byte = !random_below(&seed, 4);
		AUTO_TRANSCRIPT part;

		if (drops_the_byte)
			memmove(bytes + place, bytes + place + 1, file.size - place - 1);
		else
			bytes[place] ^= (uint8_t)(1 + random_below(&seed, 255));
		assert_true(read_back(bytes, file.size - drops_the_byte, &part));
		assert_true(lacks_one_run(&truth.text, &part.text));
		if (part.faults == truth.faults)
			continue;

		AUTO_FREE char *words = string_format("1 chunk lost, and %" PRIu64
						      " of its %" PRIu64 " faults missing",
						      truth.faults - part.faults, truth.faults);

		assert_true(warned(&part, words));
		assert_int_equal(part.trace->totals.kernel_count, UNMEASURED);
		losses++;
	}
	assert_true(losses > 0);
}

/* Writes `file` again with sound checksums, after `change` has had each chunk's content. */
static void rewrite(const struct buffer *file, struct buffer *out, uint64_t seed,
		    void (*change)(struct buffer *content, uint32_t type, uint64_t *seed))
{
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	struct input input = { .fd = fd, .is_seekable = true, .size = file->size };
	struct chunk_reader reader;
	struct chunk_writer writer;
	struct reader content;
	struct chunk chunk;

	assert_succeeds(file_write_all(fd, "recording", file->bytes, file->size));
	assert_succeeds(chunks_open(&reader, &input));
	chunks_begin(&writer, 1, out);
	for (assert_succeeds(chunks_next(&reader, &chunk, &content)); chunk.type;
	     assert_succeeds(chunks_next(&reader, &chunk, &content))) {
		assert_succeeds(chunks_add(&writer, (enum chunk_type)99, 0, &reader.content, out));
		change(&reader.content, chunk.type, &seed);
		assert_succeeds(chunks_add(&writer, (enum chunk_type)chunk.type, chunk.faults,
					   &reader.content, out));
	}
	chunk_reader_free(&reader);
	chunk_writer_free(&writer);
}

static void add_novelties(struct buffer *content, uint32_t type, uint64_t *seed)
{
	static const uint8_t column[] = { 3, 1, 2, 3 };
	static const uint8_t record[] = { 60, 2, 5, 5, 1, 'x' };

	if (type == CHUNK_EVENTS)
		buffer_add(content, column, sizeof(column));
	else
		buffer_add(content, record, sizeof(record));
}

static void chunks_columns_and_records_of_a_later_release_are_skipped(void **state)
{
	AUTO_TRANSCRIPT truth, copy;
	AUTO_BUFFER file = { 0 }, later = { 0 };

	transcript_init(&truth);
	record_invented(5, 300, TICK_EVERY, &truth, &file);
	rewrite(&file, &later, 0, add_novelties);
	assert_true(read_back(later.bytes, later.size, &copy));
	assert_string_equal(buffer_string(&copy.text), buffer_string(&truth.text));
	assert_false(copy.trace->info.flags & TRACE_INCOMPLETE);
}

static void members_may_be_more_or_fewer(void **state)
{
	/* A site with a fourth member, then a frame with its first alone. */
	static const uint8_t bytes[] = { RECORD_SITE,  5, 2, 20, 0, 2, 99, 0,
					 RECORD_FRAME, 2, 2, 14, 0 };
	AUTO_FREE struct record_history *history = NEW(struct record_history);
	struct reader in = reader_over(bytes, sizeof(bytes));
	struct record record;

	assert_true(record_decode(history, &in, &record));
	assert_memory_equal(&record.site, (&(struct site){ 10, 0, 1 }), sizeof(struct site));
	assert_true(record_decode(history, &in, &record));
	assert_memory_equal(&record.frame, (&(struct frame){ 7, 0, 0 }), sizeof(struct frame));
	assert_false(record_decode(history, &in, &record) || in.failed);
}

static void scramble(struct buffer *content, uint32_t type, uint64_t *seed)
{
	for (uint64_t i = random_below(seed, 4); i--;)
		content->bytes[random_below(seed, content->size)] = (char)random_below(seed, 256);
}

/* The transcript follows every id, so one that wasn't checked would stray or loop. */
static void nonsense_behind_sound_checksums_is_contained(void **state)
{
	AUTO_TRANSCRIPT truth;
	AUTO_BUFFER file = { 0 };
	size_t warnings = 0;

	transcript_init(&truth);
	record_invented(6, 150, TICK_EVERY, &truth, &file);
	for (uint64_t seed = 1; seed <= 1000; seed++) {
		AUTO_BUFFER nonsense = { 0 };
		AUTO_TRANSCRIPT copy;

		rewrite(&file, &nonsense, seed, scramble);
		assert_true(read_back(nonsense.bytes, nonsense.size, &copy));
		assert_true(copy.faults <= truth.faults);
		assert_true(copy.faults == truth.faults || warned(&copy, "damaged"));
		warnings += warned(&copy, "damaged");
	}
	assert_true(warnings > 0);
}

static size_t stored_bytes(uint32_t tag)
{
	struct schema schema = record_schema(tag);
	size_t bytes = 0;

	for (size_t i = 0; i < schema.count; i++)
		bytes += schema.members[i].size;
	return bytes;
}

/* When this fails, add the new member to its list in recording_records.c. */
static void no_member_is_forgotten(void **state)
{
	size_t end_ns = sizeof(uint64_t); /* It is stored with the totals. */

	assert_in_range(sizeof(struct trace_info) - end_ns - stored_bytes(RECORD_INFO), 0,
			sizeof(uint32_t));
	assert_int_equal(stored_bytes(RECORD_TASK), sizeof(struct task));
	assert_int_equal(stored_bytes(RECORD_MAPPING), sizeof(struct mapping));
	assert_int_equal(stored_bytes(RECORD_SITE), sizeof(struct site));
	assert_int_equal(stored_bytes(RECORD_FRAME), sizeof(struct frame));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everything_comes_back),
		cmocka_unit_test(a_cut_at_any_byte_gives_a_beginning_and_a_warning),
		cmocka_unit_test(damage_at_any_byte_costs_one_chunk_at_most),
		cmocka_unit_test(chunks_columns_and_records_of_a_later_release_are_skipped),
		cmocka_unit_test(members_may_be_more_or_fewer),
		cmocka_unit_test(nonsense_behind_sound_checksums_is_contained),
		cmocka_unit_test(no_member_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
