/* Whether a page had faulted before, and which call gave it up. */
#include "classify/classifier.h"
#include "classify/releases.h"
#include "scene.h"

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
		{ "0", REFAULT_NO, NOT_RELEASED },
		{ "01", REFAULT_NO, NOT_RELEASED },
		{ "00", REFAULT_YES, NOT_RELEASED },
		{ "0p", REFAULT_NO, NOT_RELEASED },
		{ "0?", REFAULT_UNKNOWN, NOT_RELEASED },
		{ "0u0", REFAULT_YES, RELEASE_MUNMAP },
		{ "0u0m0", REFAULT_YES, RELEASE_MADVISE },
		{ "1u1", REFAULT_YES, NOT_RELEASED },
		{ "u0", REFAULT_NO, NOT_RELEASED },
		{ "0ul0", REFAULT_YES, NOT_RELEASED },
		{ "0x0", REFAULT_NO, NOT_RELEASED },
		{ "0ux00", REFAULT_YES, NOT_RELEASED },
		{ "0f0", REFAULT_NO, NOT_RELEASED },
		{ "0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_SAMPLED },
		{ "0", REFAULT_UNKNOWN, NOT_RELEASED, GAP_FILTERED_IN_KERNEL },
		{ "00", REFAULT_YES, NOT_RELEASED, GAP_SAMPLED },
	};

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(TRACE_NO_NUMA_BALANCING, row->gaps);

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
		cmocka_unit_test(releases_agree_with_a_plain_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
