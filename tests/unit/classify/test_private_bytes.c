/* The private memory that follows from each combination of evidence. */
#include "classify/kinds.h"
#include "classify/private_bytes.h"
#include "scene.h"

#define NEW_PAGE (EVIDENCE_ABSENT | EVIDENCE_OWN_FRAME)

enum { SMALL = 12, LARGE = 21 };

struct row {
	const char *name;
	struct private_bytes expected;
	enum region_type region;
	uint32_t permissions;
	uint16_t evidence;
	uint8_t page_shift;
	enum fault_access observed;
	enum recurrence recurrence;
	bool has_mid_size_pages;
	const char *huge_pages;
};

static const struct row rows[] = {
	{ "a new page", { PAGE }, REGION_ANON, READ_WRITE, NEW_PAGE, SMALL },
	{ "a huge one", { 2 * MIB }, REGION_HEAP, READ_WRITE, NEW_PAGE, LARGE },
	{ "the zero page",
	  { 0 },
	  REGION_ANON,
	  READ_WRITE,
	  EVIDENCE_ABSENT | EVIDENCE_NO_FRAME,
	  SMALL },
	{ "either of them", { 0, PAGE }, REGION_ANON, READ_WRITE, EVIDENCE_ABSENT, SMALL },
	{ "a write with no frame given",
	  { PAGE },
	  REGION_ANON,
	  READ_WRITE,
	  EVIDENCE_ABSENT,
	  SMALL,
	  ACCESS_WRITE },
	{ "memory that can't be written",
	  { 0 },
	  REGION_ANON,
	  MAPPING_READ,
	  EVIDENCE_ABSENT,
	  SMALL },
	{ "a second thread's wait",
	  { 0 },
	  REGION_ANON,
	  READ_WRITE,
	  NEW_PAGE,
	  SMALL,
	  .recurrence = RECURRENCE_JOINT },
	{ "a copy",
	  { PAGE },
	  REGION_ANON,
	  READ_WRITE,
	  EVIDENCE_PRESENT | EVIDENCE_FRAME_CHANGED,
	  SMALL },
	{ "a reuse",
	  { 0 },
	  REGION_ANON,
	  READ_WRITE,
	  EVIDENCE_PRESENT | EVIDENCE_FRAME_KEPT,
	  SMALL },
	{ "a copy or a reuse", { 0, PAGE }, REGION_ANON, READ_WRITE, EVIDENCE_PRESENT, SMALL },
	{ "shared memory", { 0 }, REGION_SHMEM, READ_WRITE | MAPPING_SHARED, NEW_PAGE, SMALL },
	{ "a read-only file", { 0 }, REGION_FILE, MAPPING_READ, NEW_PAGE, SMALL },
	{ "a private file", { 0, PAGE }, REGION_FILE, READ_WRITE, NEW_PAGE, SMALL },
	{ "one that is read", { 0 }, REGION_FILE, READ_WRITE, NEW_PAGE, SMALL, ACCESS_READ },
	{ "one that is written", { PAGE }, REGION_FILE, READ_WRITE, NEW_PAGE, SMALL, ACCESS_WRITE },
	{ "no size", { 0, PAGE, true }, REGION_ANON, READ_WRITE, .huge_pages = "madvise" },
	{ "no size, and no huge pages",
	  { 0, PAGE },
	  REGION_ANON,
	  READ_WRITE,
	  .huge_pages = "never" },
	{ "a size that may be too small",
	  { PAGE, 0, true },
	  REGION_ANON,
	  READ_WRITE,
	  NEW_PAGE,
	  SMALL,
	  .has_mid_size_pages = true },
	{ "one that can't be",
	  { 2 * MIB },
	  REGION_ANON,
	  READ_WRITE,
	  NEW_PAGE,
	  LARGE,
	  .has_mid_size_pages = true },
};

static void the_evidence_gives_the_bytes(void **state)
{
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		struct scene scene = scene_open(TRACE_NO_NUMA_BALANCING, 0);
		struct trace *trace = scene.trace;
		struct fault fault =
			scene_fault(&scene, scene_mapping(&scene, row->region, row->permissions), 0,
				    row->evidence);

		if (row->huge_pages)
			trace->info.huge_pages =
				catalog_add_string(&trace->catalog, row->huge_pages);
		trace->info.has_mid_size_pages = row->has_mid_size_pages;
		fault.weight = 3;
		fault.page_shift = row->page_shift;
		fault.observed_access = (uint8_t)row->observed;
		kinds_classify(trace, &(struct page_past){ 0 }, &fault);
		fault.concluded.recurrence = (uint8_t)row->recurrence;

		struct private_bytes bytes = fault_private_bytes(trace, &fault);

		if (bytes.certain != 3 * row->expected.certain ||
		    bytes.doubtful != 3 * row->expected.doubtful ||
		    bytes.may_be_larger != row->expected.may_be_larger)
			fail_msg("%s", row->name);
		scene_close(&scene);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_evidence_gives_the_bytes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
