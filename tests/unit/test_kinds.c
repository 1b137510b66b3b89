/* Evidence that only machines with several NUMA nodes give, and the map of released ranges. */
#include "classify/kinds.h"
#include "classify/releases.h"

#include <setjmp.h>

#include <cmocka.h>

static enum fault_kind kind_of(uint32_t trace_flags, uint16_t evidence, enum fault_access access)
{
	struct trace *trace = trace_create(&(struct needs){ 0 }, &(struct names_options){ 0 });
	struct mapping mapping = { .end = 1 << 20, .type = REGION_ANON, .flags = MAPPING_WRITE };
	struct fault fault = { .type = FAULT_MINOR,
			       .address = 4096,
			       .evidence = evidence,
			       .access = (uint8_t)access,
			       .mapping = catalog_add_mapping(&trace->catalog, &mapping) };

	trace->info.flags = trace_flags;
	kinds_classify(trace, &(struct page_past){ 0 }, &fault);
	trace_destroy(trace);
	return fault.kind;
}

static void a_hint_is_never_called_a_copy(void **state)
{
	const uint16_t moved = EVIDENCE_PRESENT | EVIDENCE_FRAME_CHANGED;

	assert_int_equal(kind_of(TRACE_NO_NUMA_BALANCING, moved, ACCESS_UNKNOWN), KIND_COW_COPY);
	assert_int_equal(kind_of(TRACE_NUMA_BALANCING, moved, ACCESS_UNKNOWN), KIND_PROTECTION);
	assert_int_equal(kind_of(0, moved, ACCESS_UNKNOWN), KIND_PROTECTION);
	assert_int_equal(kind_of(TRACE_NUMA_BALANCING, moved, ACCESS_READ), KIND_NUMA);
	assert_int_equal(kind_of(TRACE_NUMA_BALANCING, moved | EVIDENCE_ABSENT, ACCESS_WRITE),
			 KIND_NUMA);
	assert_int_equal(kind_of(TRACE_NUMA_BALANCING, moved, ACCESS_WRITE), KIND_COW_COPY);
	assert_int_equal(kind_of(TRACE_NO_NUMA_BALANCING, 0, ACCESS_WRITE), KIND_UNKNOWN);
}

static void releases_agree_with_a_plain_array(void **state)
{
	enum { PAGES = 200 };
	struct releases releases = { 0 };
	uint32_t expected[PAGES] = { 0 };

	for (uint32_t release = 1; release < 2000; release++) {
		uint64_t start = hash_word(release) % PAGES;
		uint64_t end = MIN(start + hash_word(release + 5000) % 12, PAGES);

		releases_add(&releases, start, end, release);
		for (uint64_t page = 0; page < PAGES; page++) {
			expected[page] = start <= page && page < end ? release : expected[page];
			assert_int_equal(releases_find(&releases, page), expected[page]);
		}
	}
	releases_free(&releases);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hint_is_never_called_a_copy),
		cmocka_unit_test(releases_agree_with_a_plain_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
