/* The kind and the access that follow from each combination of evidence. */
#include "classify/kinds.h"
#include "scene.h"

#define NEW_PAGE (EVIDENCE_ABSENT | EVIDENCE_OWN_FRAME)
#define COPIED (EVIDENCE_PRESENT | EVIDENCE_FRAME_CHANGED)
#define NO_NUMA TRACE_NO_NUMA_BALANCING
#define NUMA TRACE_NUMA_BALANCING
#define SHARED (READ_WRITE | MAPPING_SHARED)

struct row {
	const char *name;
	enum fault_kind kind;
	enum fault_access access;
	enum region_type region;
	uint32_t permissions;
	enum fault_type type;
	uint16_t evidence;
	uint32_t flags;
	enum fault_access observed;
	bool slept;
	struct page_past past;
	const char *arch;
	const char *kernel;
};

static void check_row(const struct row *row)
{
	struct scene scene = scene_open(row->flags, 0);
	struct fault fault = scene_fault(
		&scene, scene_mapping(&scene, row->region, row->permissions), 0, row->evidence);

	scene.trace->info.arch = catalog_add_string(&scene.trace->catalog, row->arch);
	scene.trace->info.kernel = catalog_add_string(&scene.trace->catalog, row->kernel);
	fault.type = (uint8_t)row->type;
	fault.observed_access = (uint8_t)row->observed;
	fault.blocked_ns = row->slept;
	kinds_classify(scene.trace, &row->past, &fault);
	assert_row(row->name, fault.concluded.kind, row->kind);
	assert_row(row->name, fault.concluded.access, row->access);
	assert_row(row->name, fault.observed_access, row->observed);
	scene_close(&scene);
}

static void the_evidence_gives_the_kind(void **state)
{
	static const struct row rows[] = {
		{ "first write", KIND_ANON, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  NEW_PAGE },
		{ "first read", KIND_ZERO, ACCESS_READ, REGION_HEAP, READ_WRITE, FAULT_MINOR,
		  EVIDENCE_ABSENT | EVIDENCE_NO_FRAME },
		{ "first touch, without frames", KIND_ANON, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, EVIDENCE_ABSENT },
		{ "cached file", KIND_FILE, ACCESS_READ, REGION_FILE, MAPPING_READ, FAULT_MINOR,
		  EVIDENCE_ABSENT },
		{ "cold file", KIND_FILE_IO, ACCESS_READ, REGION_FILE, MAPPING_READ, FAULT_MAJOR },
		{ "wait for read-ahead", KIND_FILE_IO, ACCESS_READ, REGION_FILE, MAPPING_READ,
		  FAULT_MINOR, .slept = true },
		{ "shared memory", KIND_SHMEM, ACCESS_UNKNOWN, REGION_SHMEM, SHARED, FAULT_MINOR,
		  NEW_PAGE },
		{ "shared file written", KIND_DIRTY, ACCESS_WRITE, REGION_FILE, SHARED, FAULT_MINOR,
		  EVIDENCE_PRESENT, NO_NUMA },
		{ "copy", KIND_COW_COPY, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR, COPIED,
		  NO_NUMA },
		{ "reuse", KIND_COW_REUSE, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  EVIDENCE_PRESENT | EVIDENCE_FRAME_KEPT, NO_NUMA },
		{ "copy or reuse", KIND_COW, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  EVIDENCE_PRESENT, NO_NUMA },
		{ "write or access flag", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, EVIDENCE_PRESENT | EVIDENCE_FRAME_KEPT, NO_NUMA, .arch = "aarch64" },
		{ "dirty or access flag", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_FILE, SHARED,
		  FAULT_MINOR, EVIDENCE_PRESENT, NO_NUMA, .arch = "riscv64" },
		{ "access flag in hardware", KIND_COW, ACCESS_WRITE, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, EVIDENCE_PRESENT | EVIDENCE_HARDWARE_ACCESS_FLAG, NO_NUMA,
		  .arch = "aarch64" },
		{ "write protection", KIND_USERFAULT, ACCESS_WRITE, REGION_SHMEM, SHARED,
		  FAULT_MAJOR, EVIDENCE_PRESENT | EVIDENCE_USERFAULTFD, NO_NUMA },
		{ "a lock or write protection", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_ANON,
		  READ_WRITE, FAULT_MINOR, EVIDENCE_PRESENT, NO_NUMA, .slept = true },
		{ "a lock", KIND_COW, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  EVIDENCE_PRESENT | EVIDENCE_NO_USERFAULTFD, NO_NUMA, .slept = true },
		{ "copy or migration", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, COPIED, NUMA },
		{ "zero page or hint", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, COPIED | EVIDENCE_HAD_NO_FRAME, NUMA },
		{ "balancing not known", KIND_PROTECTION, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, COPIED },
		{ "hint on a read", KIND_NUMA, ACCESS_READ, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  COPIED, NUMA, ACCESS_READ },
		{ "hint on a write", KIND_NUMA, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  COPIED | EVIDENCE_ABSENT, NUMA, ACCESS_WRITE },
		{ "copy under balancing", KIND_COW_COPY, ACCESS_WRITE, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, COPIED, NUMA, ACCESS_WRITE },
		{ "swap", KIND_SWAP, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE, FAULT_MAJOR,
		  EVIDENCE_NO_USERFAULTFD },
		{ "major with no swap", KIND_USERFAULT, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MAJOR, EVIDENCE_NO_SWAP_IN },
		{ "minor wait for a handler", KIND_USERFAULT, ACCESS_UNKNOWN, REGION_ANON,
		  READ_WRITE, FAULT_MINOR, NEW_PAGE | EVIDENCE_NO_SWAP_IN | EVIDENCE_USERFAULTFD,
		  .slept = true },
		{ "swap or a handler", KIND_ANON_WAIT, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MAJOR, EVIDENCE_USERFAULTFD },
		{ "maybe swap's read-ahead", KIND_ANON_WAIT, ACCESS_UNKNOWN, REGION_ANON,
		  READ_WRITE, FAULT_MINOR, NEW_PAGE | EVIDENCE_NO_USERFAULTFD, .slept = true },
		{ "slept for neither", KIND_ANON, ACCESS_WRITE, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, NEW_PAGE | EVIDENCE_NO_SWAP_IN | EVIDENCE_NO_USERFAULTFD,
		  .slept = true },
		{ "swap cache", KIND_SWAP, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  NEW_PAGE, .past = { .near_swap = true, .kept = true } },
		{ "no evidence", KIND_UNKNOWN, ACCESS_WRITE, REGION_ANON, READ_WRITE, FAULT_MINOR,
		  0, NO_NUMA, ACCESS_WRITE },
		{ "no evidence, but untouched", KIND_ANON, ACCESS_UNKNOWN, REGION_ANON, READ_WRITE,
		  FAULT_MINOR, .past.untouched = true },
		{ "no mapping", KIND_UNKNOWN, ACCESS_UNKNOWN, REGION_UNKNOWN, 0, FAULT_MINOR,
		  NEW_PAGE },
		{ "signal", KIND_UNFINISHED, ACCESS_UNKNOWN, REGION_ANON, 0, FAULT_UNFINISHED },
	};

	ROWS_EACH(row, rows)
		check_row(row);
}

static void a_retried_write_shows_no_wait(void **state)
{
	static const struct row rows[] = {
		{ "a retried write to shared memory", KIND_SHMEM, ACCESS_UNKNOWN, REGION_SHMEM,
		  SHARED, FAULT_MAJOR, NEW_PAGE | EVIDENCE_NO_SWAP_IN, .kernel = "5.15.0" },
		{ "that, or swap", KIND_UNKNOWN, ACCESS_UNKNOWN, REGION_SHMEM, SHARED, FAULT_MAJOR,
		  NEW_PAGE, .kernel = "5.15.0" },
		{ "that, or a handler", KIND_UNKNOWN, ACCESS_UNKNOWN, REGION_SHMEM, SHARED,
		  FAULT_MAJOR, NEW_PAGE | EVIDENCE_NO_SWAP_IN, .slept = true, .kernel = "5.15.0" },
		{ "a retried write to a cached file", KIND_FILE, ACCESS_UNKNOWN, REGION_FILE,
		  SHARED, FAULT_MAJOR, EVIDENCE_ABSENT, .kernel = "5.19.17" },
		{ "that, or a mapped one", KIND_UNKNOWN, ACCESS_UNKNOWN, REGION_FILE, SHARED,
		  FAULT_MAJOR, .kernel = "5.9.0" },
		{ "a sleep for a shared file", KIND_FILE_IO, ACCESS_UNKNOWN, REGION_FILE, SHARED,
		  FAULT_MAJOR, EVIDENCE_ABSENT, .slept = true, .kernel = "5.15.0" },
		{ "a read isn't retried", KIND_FILE_IO, ACCESS_READ, REGION_FILE, SHARED,
		  FAULT_MAJOR, 0, 0, ACCESS_READ, .kernel = "5.10.0" },
		{ "nor a private write", KIND_FILE_IO, ACCESS_UNKNOWN, REGION_FILE, READ_WRITE,
		  FAULT_MAJOR, .kernel = "5.10.0" },
		{ "before retries were major", KIND_FILE_IO, ACCESS_UNKNOWN, REGION_FILE, SHARED,
		  FAULT_MAJOR, .kernel = "5.8.18" },
		{ "after writes were retried", KIND_FILE_IO, ACCESS_UNKNOWN, REGION_FILE, SHARED,
		  FAULT_MAJOR, .kernel = "6.0.0" },
	};

	ROWS_EACH(row, rows)
		check_row(row);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_evidence_gives_the_kind),
		cmocka_unit_test(a_retried_write_shows_no_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
