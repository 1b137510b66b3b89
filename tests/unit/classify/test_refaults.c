/* Whether a page had faulted before, and which call gave it up. */
#include "classify/classifier.h"
#include "classify/releases.h"
#include "scene.h"
#include "trace/page_set.h"

#define NOT_RELEASED RELEASE_CAUSES

static struct sink nowhere;

/* Each letter is one step. Gives the last fault. */
static struct fault play(struct scene *scene, const char *steps)
{
	mapping_id memory = scene_mapping(scene, REGION_ANON, READ_WRITE);
	struct fault fault = { 0 };

	for (; *steps; steps++) {
		if (*steps == 'x')
			scene_exec(scene);
		else if (*steps == 'f')
			scene_fork(scene);
		else if (*steps == 'l')
			scene_notice(scene, (struct notice){ NOTICE_LOSS });
		else if (*steps == 'g')
			gaps_add(&scene->trace->gaps, GAP_DAMAGED);
		else if (*steps ==
			 'r') /* As release 0.1.0 saved it, without where the pages went. */
			scene_release(scene, RELEASE_MREMAP, 1, 0);
		else if (*steps == 'u' || *steps == 'm')
			scene_release(scene, *steps == 'u' ? RELEASE_MUNMAP : RELEASE_MADVISE, 1,
				      0);
		else /* A digit touches that absent page; 'p' finds page 0 present, and '?' doesn't
			say. */
			fault = scene_deliver(scene,
					      scene_fault(scene, memory, *steps == '1',
							  *steps == 'p'	  ? EVIDENCE_PRESENT
							  : *steps == '?' ? 0
									  : EVIDENCE_ABSENT));
	}
	return fault;
}

static void the_history_gives_the_refault(void **state)
{
	static const struct {
		const char *steps;
		enum refault refault;
		enum release_cause released_by;
		uint32_t gaps;
	} rows[] = {
		{ "x0", REFAULT_NO, NOT_RELEASED },
		{ "x01", REFAULT_NO, NOT_RELEASED },
		{ "0", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "p", REFAULT_NO, NOT_RELEASED },
		{ "00", REFAULT_YES, NOT_RELEASED },
		{ "0p", REFAULT_NO, NOT_RELEASED },
		{ "0?", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "0u0", REFAULT_YES, RELEASE_MUNMAP },
		{ "0u0", REFAULT_YES, NOT_RELEASED, GAP_LOST_MAPPINGS },
		{ "0u0m0", REFAULT_YES, RELEASE_MADVISE },
		{ "1u1", REFAULT_YES, NOT_RELEASED },
		{ "xu0", REFAULT_NO, NOT_RELEASED },
		{ "0ul0", REFAULT_YES, NOT_RELEASED },
		{ "xl0", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "xg0", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "0x0", REFAULT_NO, NOT_RELEASED },
		{ "0ux00", REFAULT_YES, NOT_RELEASED },
		{ "0f0", REFAULT_NO, NOT_RELEASED },
		{ "0r0", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "x0", REFAULT_NO, NOT_RELEASED, GAP_USER_ONLY },
		{ "x0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_SAMPLED },
		{ "x0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_FILTERED },
		{ "x0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_NO_MINOR },
		{ "x0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_KERNEL_ONLY },
		{ "x0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_FILTERED_IN_KERNEL },
		{ "00", REFAULT_YES, NOT_RELEASED, GAP_SAMPLED },
	};

	ROWS_EACH(row, rows) {
		struct scene scene =
			scene_open(TRACE_NO_NUMA_BALANCING | TRACE_FROM_EXEC, row->gaps);

		scene.sink = classifier_create(scene.trace, &nowhere);

		struct conclusions got = play(&scene, row->steps).concluded;

		assert_row(row->steps, got.refault, row->refault);
		assert_row(row->steps,
			   got.release ? trace_releaser(scene.trace, got.release)->cause
				       : NOT_RELEASED,
			   row->released_by);
		scene_close(&scene);
	}
}

static void only_a_whole_history_shows_a_page_untouched(void **state)
{
	static const struct {
		const char *steps;
		enum fault_kind kind;
		uint32_t gaps;
	} rows[] = {
		{ "x?", KIND_ANON },
		{ "?", KIND_UNKNOWN },
		{ "x??", KIND_UNKNOWN },
		{ "xl?", KIND_UNKNOWN },
		{ "xg?", KIND_UNKNOWN },
		{ "x?", KIND_UNKNOWN, GAP_LOST_MAPPINGS },
		{ "xf?", KIND_UNKNOWN },
		{ "x?", KIND_UNKNOWN, GAP_SAMPLED },
		{ "x?", KIND_UNKNOWN, GAP_FILTERED },
	};

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(TRACE_FROM_EXEC, row->gaps);

		scene.sink = classifier_create(scene.trace, &nowhere);
		assert_row(row->steps, play(&scene, row->steps).concluded.kind, row->kind);
		scene_close(&scene);
	}
}

static void an_exec_before_a_late_start_leaves_the_past_unknown(void **state)
{
	for (int is_later = 0; is_later < 2; is_later++) {
		struct scene scene = scene_open(0, 0);

		trace_set_engine(scene.trace, ENGINE_PERF);
		scene.sink = classifier_create(scene.trace, &nowhere);
		scene.now_ns = is_later ? scene.now_ns + 1 : scene.now_ns - 1;
		assert_int_equal(play(&scene, "x0").concluded.refault,
				 is_later ? REFAULT_NO : REFAULT_UNKNOWN);
		scene_close(&scene);
	}
}

static void only_faults_that_overlap_are_joint(void **state)
{
	/* Another thread's fault on the page comes first, and begins at 1000. */
	static const struct {
		const char *name;
		uint64_t first_duration_ns, began_ns, duration_ns;
		enum refault refault;
	} rows[] = {
		{ "within it", 500, 1200, 100, REFAULT_NO },
		{ "after it", 500, 1500, 100, REFAULT_YES },
		{ "began before it, and came late", 500, 900, 900, REFAULT_NO },
		{ "soon after, untimed", UNMEASURED, 1500, UNMEASURED, REFAULT_UNKNOWN },
		{ "long after, untimed", UNMEASURED, 2 * NS_PER_S, UNMEASURED, REFAULT_YES },
	};

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(0, 0);
		struct fault fault =
			scene_fault(&scene, scene_mapping(&scene, REGION_FILE, MAPPING_READ), 0,
				    EVIDENCE_ABSENT);
		struct task other = *catalog_task(&scene.trace->catalog, scene.task);

		other.tid++;
		scene.sink = classifier_create(scene.trace, &nowhere);
		fault.time_ns = 1000;
		fault.duration_ns = row->first_duration_ns;
		scene_deliver(&scene, fault);
		fault.task = catalog_add_task(&scene.trace->catalog, &other);
		fault.time_ns = row->began_ns;
		fault.duration_ns = row->duration_ns;
		assert_row(row->name, scene_deliver(&scene, fault).concluded.refault, row->refault);
		scene_close(&scene);
	}
}

static void moved_pages_agree_with_a_plain_array(void **state)
{
	enum { PAGES = 4000 };
	const struct task task = { .image = 1 };
	struct page_set set = { 0 };
	bool expected[PAGES] = { 0 }, moved[PAGES];
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		uint64_t count = random_below(&seed, PAGES / 2);
		uint64_t from = random_below(&seed, PAGES / 2), to = random_below(&seed, PAGES / 2);
		uint64_t added = random_below(&seed, PAGES);

		assert_int_equal(page_set_add(&set, &task, 0, added), !expected[added]);
		expected[added] = true;
		page_set_move(&set, &task, 0, from, count, to);
		memcpy(moved, expected + from, count);
		memset(expected + from, 0, count);
		for (uint64_t i = 0; i < count; i++)
			expected[to + i] |= moved[i];
		for (uint64_t page = 0; page < PAGES; page++)
			assert_int_equal(page_set_has(&set, &task, 0, page), expected[page]);
	}
	page_set_free(&set);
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
		cmocka_unit_test(the_history_gives_the_refault),
		cmocka_unit_test(only_a_whole_history_shows_a_page_untouched),
		cmocka_unit_test(an_exec_before_a_late_start_leaves_the_past_unknown),
		cmocka_unit_test(only_faults_that_overlap_are_joint),
		cmocka_unit_test(moved_pages_agree_with_a_plain_array),
		cmocka_unit_test(releases_agree_with_a_plain_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
