/* Seeded properties of the recording: a round trip, a cut at any byte, damage at any byte. */
#include "format/input.h"
#include "format/recording/chunks.h"
#include "format/recording/recording.h"
#include "format/recording/records.h"
#include "random_trace.h"
#include "transcript.h"

#include "base/file.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { TICK_EVERY = 40 };

static void record_invented(uint64_t seed, size_t steps, size_t tick_every,
			    struct transcript *truth, struct buffer *file)
{
	struct random_trace random_trace = { truth->trace, seed };
	struct stream output = { .fd = memfd_create("recording", 0) };
	struct recording_progress progress = { 0 };
	struct fault fault = { 0 };
	struct sink *sink;

	truth->trace->info.host = catalog_add_string(&truth->trace->catalog, "a host");
	assert_succeeds(recording_sink_create(truth->trace, &output,
					      &(struct recording_options){ 0 }, &progress, &sink));
	for (size_t step = 1; step <= steps; step++) {
		if (step < 2000 && !pick(&random_trace, 20))
			invent_definitions(&random_trace);
		if (pick(&random_trace, 8)) {
			invent_fault(&random_trace, &fault);
			assert_succeeds(sink_faults(&truth->sink, &fault, 1)
						?: sink_faults(sink, &fault, 1));
		} else {
			struct notice notice = invent_notice(&random_trace);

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
	struct input *input = NULL;

	transcript_init(transcript);
	assert_succeeds(file_write_all(fd, path, bytes, size) ?: input_open(path, &input));

	struct error *refusal = input_open_source(input, transcript->trace, &source);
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
			return trace_lacks(transcript->trace, GAP_DAMAGED);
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
		record_invented(seed << 32, seed < 30 ? (seed - 1) * 50 : 50000,
				seed < 30 ? TICK_EVERY : SIZE_MAX, &truth, &file);
		assert_true(read_back(file.bytes, file.size, &copy));
		assert_int_equal(common_start(&truth.text, &copy.text), truth.text.size);
		assert_int_equal(copy.text.size, truth.text.size);
		assert_memory_equal(&copy.trace->totals, &truth.trace->totals,
				    sizeof(struct totals));
		assert_string_equal(trace_string(copy.trace, copy.trace->info.host), "a host");
		assert_int_equal(copy.trace->info.end_ns, 999);
		assert_false(trace_lacks(copy.trace, GAP_DAMAGED));
	}
}

static void cut_at_every_byte(uint64_t seed)
{
	AUTO_TRANSCRIPT truth;
	AUTO_BUFFER file = { 0 };
	uint64_t faults = 0;
	size_t gains = 0;

	transcript_init(&truth);
	record_invented(seed, 50, 10, &truth, &file);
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

static void a_cut_at_any_byte_gives_a_beginning_and_a_warning(void **state)
{
	for (uint64_t seed = 41; seed < 44; seed++)
		cut_at_every_byte(seed << 32);
}

/* Whether `part` is `whole` less one run of bytes. */
static bool lacks_one_run(const struct buffer *whole, const struct buffer *part)
{
	size_t same = common_start(whole, part);
	size_t rest = part->size - same;

	if (part->size > whole->size)
		return false;
	for (size_t i = 1; i <= rest; i++)
		if (part->bytes[part->size - i] != whole->bytes[whole->size - i])
			return false;
	return true;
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
	assert_false(trace_lacks(copy.trace, GAP_DAMAGED));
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

/* When this fails, add the new member to its list in format/recording/records.c. */
static void no_member_is_forgotten(void **state)
{
	size_t end_ns = sizeof(uint64_t); /* It is stored with the totals. */
	size_t beside_info = 2 * sizeof(string_id); /* The format and the filter. */
	struct fault fault;

	assert_in_range(sizeof(struct trace_info) - end_ns + beside_info -
				stored_bytes(RECORD_INFO),
			0, sizeof(uint32_t));
	assert_int_equal(stored_bytes(RECORD_SHAPE),
			 sizeof(fault.ip) + sizeof(fault.shape) - sizeof(fault.concluded));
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
