/* Orders of events that a real program gives only now and then, and sizes that it takes long to. */
#include "assemble/assembler.h"
#include "unit.h"

#define BASE UINT64_C(0x7f0000000000)
#define PAGE UINT64_C(4096)

enum { PID = 100, OTHER = 101, WRITABLE = MAPPING_READ | MAPPING_WRITE };

struct stage {
	struct sink sink;
	struct trace *trace;
	struct assembler *assembler;
	uint64_t now_ns;
	int32_t pid;
	struct fault latest;
	struct notice release;
	unsigned images_ended;
};

static struct error *keep_fault(struct sink *sink, struct fault *faults, size_t count)
{
	((struct stage *)sink)->latest = faults[count - 1];
	return NULL;
}

static struct error *keep_notice(struct sink *sink, const struct notice *notice)
{
	struct stage *stage = (struct stage *)sink;

	if (notice->type == NOTICE_RELEASE)
		stage->release = *notice;
	stage->images_ended += notice->type == NOTICE_EXIT && notice->image_ends;
	return NULL;
}

static int set_up(void **state)
{
	struct stage *stage = *state = NEW(struct stage);

	stage->sink = (struct sink){ .faults = keep_fault, .notice = keep_notice };
	stage->pid = PID;
	stage->trace = named_trace(&(struct needs){ 0 });
	stage->assembler =
		assembler_create(stage->trace, &stage->sink, &(struct assembler_options){ 0 });
	return 0;
}

static int tear_down(void **state)
{
	struct stage *stage = *state;

	assembler_destroy(stage->assembler);
	named_trace_destroy(stage->trace);
	free(stage);
	return 0;
}

static void push(struct stage *stage, int32_t tid, struct event event)
{
	event.pid = stage->pid;
	event.tid = tid;
	event.time_ns = ++stage->now_ns;
	assert_succeeds(assembler_push(stage->assembler, &event));
}

static void map(struct stage *stage, int32_t tid, uint64_t first, uint64_t pages, const char *path)
{
	push(stage, tid,
	     (struct event){ EVENT_MAP, .map = { BASE + first * PAGE, BASE + (first + pages) * PAGE,
						 .path = path, .flags = WRITABLE } });
}

static const struct mapping *touch(struct stage *stage, uint64_t page)
{
	push(stage, stage->pid, (struct event){ EVENT_FAULT, .fault.address = BASE + page * PAGE });
	assert_succeeds(assembler_advance(stage->assembler, stage->now_ns));
	return catalog_mapping(&stage->trace->catalog, stage->latest.mapping);
}

static const char *region_at(struct stage *stage, uint64_t page)
{
	return trace_string(stage->trace, touch(stage, page)->region) ?: "none";
}

static void an_munmap_spares_what_was_mapped_before_it_returned(void **state)
{
	struct stage *stage = *state;

	map(stage, PID, 0, 8, "/old");
	push(stage, PID, (struct event){ EVENT_RELEASE_ENTRY, .release.start = BASE });

	uint64_t began_ns = stage->now_ns;

	map(stage, OTHER, 4, 4, "/new");
	push(stage, PID, (struct event){ EVENT_RELEASE, .release = { BASE, BASE + 8 * PAGE, 1 } });
	assert_string_equal(region_at(stage, 3), "none");
	assert_string_equal(region_at(stage, 4), "new");
	assert_int_equal(stage->release.time_ns, began_ns);
	assert_int_equal(stage->release.release.end, BASE + 8 * PAGE);
	assert_int_not_equal(stage->release.release.site, 0);
}

static void an_mremap_moves_what_was_there_when_it_began(void **state)
{
	struct stage *stage = *state;

	map(stage, PID, 0, 8, "/old");
	push(stage, PID, (struct event){ EVENT_RELEASE_ENTRY, .release.start = BASE + 2 * PAGE });
	map(stage, OTHER, 2, 1, "/new");
	push(stage, PID,
	     (struct event){ EVENT_REMAP,
			     .remap = { BASE + 2 * PAGE, 2 * PAGE, BASE + 50 * PAGE, 4 * PAGE } });
	assert_string_equal(region_at(stage, 2), "new");
	assert_string_equal(region_at(stage, 3), "none");
	assert_string_equal(region_at(stage, 53), "old");
	assert_int_equal(mapping_file_offset(touch(stage, 53), BASE + 53 * PAGE), 5 * PAGE);
}

static void one_mremap_can_move_several_mappings(void **state)
{
	struct stage *stage = *state;

	map(stage, PID, 0, 2, "/first");
	map(stage, PID, 3, 2, "/second");
	push(stage, PID,
	     (struct event){ EVENT_REMAP,
			     .remap = { BASE, 5 * PAGE, BASE + 50 * PAGE, 5 * PAGE } });
	assert_string_equal(region_at(stage, 51), "first");
	assert_string_equal(region_at(stage, 53), "second");
	assert_string_equal(region_at(stage, 3), "none");
}

static void a_reused_pid_keeps_nothing(void **state)
{
	struct stage *stage = *state;

	map(stage, OTHER, 0, 1, "/former"); /* No exit is seen for this thread. */
	stage->pid = 1;
	map(stage, 1, 1, 1, "/parent");
	stage->pid = PID;
	push(stage, PID, (struct event){ EVENT_FORK, .parent = { 1, 1 } });
	assert_string_equal(region_at(stage, 0), "none");
	assert_string_equal(region_at(stage, 1), "parent");
	push(stage, PID, (struct event){ EVENT_EXIT });
	assert_string_equal(region_at(stage, 1), "parent"); /* The kernel's last touches. */
	assert_int_equal(stage->images_ended, 2);
}

static void the_kernels_words_give_the_type(void **state)
{
	static const struct {
		const char *path;
		const char *region;
		enum region_type type;
	} cases[] = {
		{ "/dev/dri/card0", "card0", REGION_SPECIAL },
		{ "anon_inode:[io_uring]", "anon_inode:[io_uring]", REGION_SPECIAL },
		{ "/dev/zero (deleted)", "[anon]", REGION_SHMEM },
		{ "/dev/zeroes", "zeroes", REGION_SPECIAL },
		{ "/anon_hugepage (deleted)", "[anon]", REGION_ANON },
		{ "/dev/hugepages/pool", "pool", REGION_SHMEM },
		{ "[anon:arena]", "[anon:arena]", REGION_ANON },
		{ "/tmp/gone (deleted)", "gone", REGION_FILE },
		{ "//toolong", "none", REGION_FILE },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		map(*state, PID, 0, 1, cases[i].path);
		assert_string_equal(region_at(*state, 0), cases[i].region);
		assert_int_equal(touch(*state, 0)->type, cases[i].type);
	}
}

static void a_growing_heap_adds_little_to_the_catalog(void **state)
{
	struct stage *stage = *state;

	for (uint64_t pages = 1; pages <= 100000; pages++) {
		map(stage, PID, 0, pages, "[heap]");
		assert_true(touch(stage, pages - 1)->end >= BASE + pages * PAGE);
	}
	assert_in_range(stage->trace->catalog.mappings.count, 2, 100);
}

static void children_share_their_parents_mappings(void **state)
{
	struct stage *stage = *state;

	for (uint64_t i = 0; i < 60000; i++)
		map(stage, PID, 2 * i, 1, "/piece");
	for (stage->pid = 1000; stage->pid < 11000; stage->pid++) {
		push(stage, stage->pid, (struct event){ EVENT_FORK, .parent = { PID, PID } });
		assert_string_equal(region_at(stage, 2 * (uint64_t)(stage->pid % 10)), "piece");
	}
	assert_int_equal(stage->trace->catalog.mappings.count, 11);
}

static void map_code(struct stage *stage, uint64_t start, const char *path)
{
	push(stage, PID,
	     (struct event){ EVENT_MAP,
			     .map = { start, start + PAGE, .path = path, .flags = MAPPING_EXEC } });
}

static bool names_code_at(struct stage *stage, uint64_t ip)
{
	push(stage, PID, (struct event){ EVENT_FAULT, .fault = { .ip = ip, .mode = MODE_USER } });
	assert_succeeds(assembler_advance(stage->assembler, stage->now_ns));
	return catalog_site(&stage->trace->catalog, stage->latest.site)->object;
}

static void only_code_that_cannot_have_changed_outlasts_a_loss(void **state)
{
	const uint64_t program = 0x400000, libc = BASE, plugin = BASE + PAGE;
	const uint64_t vdsos[] = { BASE + 2 * PAGE, UINT64_C(0x7ffff7fc5000) };
	struct stage *stage = *state;

	/* The second is where the vDSO is when addresses aren't random. */
	for (size_t i = 0; i < COUNT_OF(vdsos); i++) {
		push(stage, PID, (struct event){ EVENT_EXEC, .comm = "server" });
		map_code(stage, program, "/server");
		map_code(stage, vdsos[i], "[vdso]");
		map_code(stage, libc, "/libc.so.6");
		map_code(stage, plugin, "/plugin.so");
		push(stage, PID,
		     (struct event){ EVENT_MAPPINGS_LOST, .loss.until_ns = stage->now_ns + 3 });
		map_code(stage, plugin, "/other.so");
		assert_false(names_code_at(stage, plugin));
		assert_false(names_code_at(stage, program));
		assert_int_equal(names_code_at(stage, libc), i == 0);
		assert_int_equal(names_code_at(stage, program), i == 0);
		map_code(stage, plugin, "/other.so");
		assert_true(names_code_at(stage, plugin));
	}
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(an_munmap_spares_what_was_mapped_before_it_returned),
		TEST(an_mremap_moves_what_was_there_when_it_began),
		TEST(one_mremap_can_move_several_mappings),
		TEST(only_code_that_cannot_have_changed_outlasts_a_loss),
		TEST(a_reused_pid_keeps_nothing),
		TEST(the_kernels_words_give_the_type),
		TEST(a_growing_heap_adds_little_to_the_catalog),
		TEST(children_share_their_parents_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
