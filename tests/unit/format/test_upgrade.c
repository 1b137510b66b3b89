/* What release 0.1.0 concluded about a wait, and saved, must give the same kind today. */
#include "classify/kinds.h"
#include "format/recording/records.h"
#include "scene.h"

static void saved_conclusions_keep_their_kinds(void **state)
{
	static const struct {
		const char *name;
		uint16_t saved;
		enum fault_type type;
		enum fault_kind kind;
	} rows[] = {
		{ "swap", 1 << 6, FAULT_MAJOR, KIND_SWAP },
		{ "a handler, major", 1 << 7, FAULT_MAJOR, KIND_USERFAULT },
		{ "a handler, minor", 1 << 7, FAULT_MINOR, KIND_USERFAULT },
		{ "no handler", 1 << 11, FAULT_MINOR, KIND_ANON },
		{ "not settled", 0, FAULT_MINOR, KIND_ANON_WAIT },
	};
	struct scene scene = scene_open(0, 0);

	ROWS_EACH(row, rows) {
		struct fault fault =
			scene_fault(&scene, scene_mapping(&scene, REGION_ANON, READ_WRITE), 0,
				    evidence_upgrade(row->saved | EVIDENCE_ABSENT));

		fault.type = (uint8_t)row->type;
		fault.blocked_ns = 1;
		kinds_classify(scene.trace, &(struct page_past){ 0 }, &fault);
		assert_row(row->name, fault.concluded.kind, row->kind);
	}
	scene_close(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saved_conclusions_keep_their_kinds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
