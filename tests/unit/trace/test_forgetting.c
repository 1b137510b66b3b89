/* Processes come and go, each with names of its own. The ids in use stay few, and stay right. */
#include "assemble/assembler.h"
#include "base/text.h"
#include "classify/classifier.h"
#include "format/input.h"
#include "format/recording/recording.h"
#include "scene.h"
#include "trace/process_table.h"

#include <sys/mman.h>

/* Each process makes seven ids, and a round comes after 4,096. */
enum { PROCESSES = 20000, FIRST_PID = 1000, MOST_IDS = 30000, PROCESSES_PER_CHUNK = 500 };

struct checker {
	struct sink sink;
	struct trace *trace;
	size_t faults;
	size_t most_ids;
};

static struct error *check_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct checker *checker = CONTAINER_OF(sink, struct checker, sink);
	struct trace *trace = checker->trace;
	const struct catalog *catalog = &trace->catalog;
	size_t ids = 0;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct task *task = catalog_task(catalog, fault->task);
		const struct site *site =
			catalog_site(catalog, catalog_frame(catalog, fault->stack)->site);
		AUTO_FREE char *name = string_format("n%zu", checker->faults);

		assert_int_equal(task->pid, FIRST_PID + checker->faults++);
		assert_string_equal(trace_string(trace, task->comm), name);
		assert_string_equal(
			trace_string(trace, catalog_mapping(catalog, fault->mapping)->region),
			name);
		assert_string_equal(
			trace_string(trace, catalog_object(catalog, site->object)->name), name);
	}
	for (enum id_kind kind = 0; kind < ID_KINDS; kind++)
		ids += trace_count_ids(trace, kind);
	checker->most_ids = MAX(checker->most_ids, ids);
	return NULL;
}

static void run_process(struct assembler *assembler, size_t number)
{
	const int32_t pid = FIRST_PID + (int32_t)number;
	const uint64_t start = SCENE_START + number * PAGE;
	AUTO_FREE char *path = string_format("/nowhere/n%zu", number);
	struct event events[] = {
		{ EVENT_EXEC, .comm = text_basename(path) },
		{ EVENT_MAP, .map = { start, start + PAGE, .path = path, .flags = MAPPING_EXEC } },
		{ EVENT_FAULT, .fault = { start, start, .callchain = { &start, .depth = 1 },
					  .weight = 1, .type = FAULT_MINOR, .mode = MODE_USER } },
		{ EVENT_EXIT },
	};

	ROWS_EACH(event, events) {
		event->pid = event->tid = pid;
		event->time_ns = (number + 1) * NS_PER_S;
		assert_succeeds(assembler_push(assembler, event));
	}
}

static struct checker checker_open(bool may_forget)
{
	struct checker checker = { { check_faults },
				   named_trace(&(struct needs){ NEED_MAPPINGS }) };

	checker.trace->may_forget = may_forget;
	return checker;
}

static void record_processes(int fd)
{
	struct checker checker = checker_open(true);
	struct recording_progress progress = { 0 };
	struct stream output = { .fd = fd };
	struct sink *sink;

	assert_succeeds(recording_sink_create(checker.trace, &output,
					      &(struct recording_options){ 0 }, &progress, &sink));
	sink = sink_both(&checker.sink, sink);

	struct assembler *assembler =
		assembler_create(checker.trace, sink, &(struct assembler_options){ 0 });

	for (size_t number = 0; number < PROCESSES; number++) {
		run_process(assembler, number);
		if (number % PROCESSES_PER_CHUNK == 0)
			assert_succeeds(sink_tick(sink, (number + 1) * NS_PER_S));
	}
	assert_succeeds(assembler_finish(assembler) ?: sink_finish(sink));
	assert_int_equal(checker.faults, PROCESSES);
	assert_in_range(checker.most_ids, 1, MOST_IDS);
	assembler_destroy(assembler);
	sink_destroy(sink);
	buffer_free(&output.buffer);
	named_trace_destroy(checker.trace);
}

static void ids_stay_few_and_right_live_and_from_the_recording(void **state)
{
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", fd);

	record_processes(fd);
	for (int may_forget = false; may_forget <= true; may_forget++) {
		struct checker checker = checker_open(may_forget);
		struct source *source = NULL;
		struct input *input = NULL;

		assert_succeeds(input_open(path, &input));
		assert_succeeds(input_open_source(input, checker.trace, &source));
		assert_succeeds(source->run(source, &checker.sink));
		assert_int_equal(checker.faults, PROCESSES);
		assert_int_equal(checker.most_ids <= MOST_IDS, may_forget);
		assert_false(trace_lacks(checker.trace, GAP_DAMAGED));
		source_destroy(source);
		input_close(input);
		named_trace_destroy(checker.trace);
	}
}

static void only_a_passing_string_is_retired(void **state)
{
	struct trace *trace = trace_create(&(struct needs){ 0 });
	struct catalog *catalog = &trace->catalog;
	string_id passing = catalog_add_name(catalog, "passing");
	string_id both = catalog_add_name(catalog, "both");

	assert_int_equal(catalog_add_string(catalog, "both"), both);
	assert_int_equal(catalog_add_name(catalog, "both"), both);
	trace_forget(trace);
	assert_int_equal(strings_find(&catalog->strings, "both"), both);
	assert_int_equal(strings_find(&catalog->strings, "passing"), 0);
	assert_int_equal(catalog_add_string(catalog, "next"), passing);
	trace_forget(trace);
	assert_string_equal(catalog_string(catalog, passing), "next");
	trace_destroy(trace);
}

static enum refault touch(struct scene *scene, mapping_id memory, uint64_t page)
{
	return scene_deliver(scene, scene_fault(scene, memory, page, EVIDENCE_ABSENT))
		.concluded.refault;
}

static void a_page_that_was_forgotten_is_not_called_new(void **state)
{
	enum { RANGES = 30000, STRIDE = 8 };
	static const struct {
		const char *name;
		bool may_forget;
		enum release_cause cause;
		enum refault oldest;
	} rows[] = {
		{ "unmapped", true, RELEASE_MUNMAP, REFAULT_UNKNOWN },
		{ "still mapped", true, RELEASE_MADVISE, REFAULT_YES },
		{ "for a report", false, RELEASE_MUNMAP, REFAULT_YES },
	};
	static struct sink nowhere;

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(TRACE_FROM_EXEC, 0);
		mapping_id memory = scene_mapping(&scene, REGION_ANON, READ_WRITE);

		scene.trace->may_forget = row->may_forget;
		scene.sink = classifier_create(scene.trace, &nowhere);
		scene_exec(&scene);
		assert_row(row->name, touch(&scene, memory, 1), REFAULT_NO);
		for (uint64_t page = 0; page < (uint64_t)RANGES * STRIDE; page += STRIDE) {
			uint64_t start = SCENE_START + page * PAGE;

			assert_row(row->name, touch(&scene, memory, page), REFAULT_NO);
			scene_notice(&scene, (struct notice){ NOTICE_RELEASE,
							      .release = { start, start + PAGE,
									   .cause = row->cause } });
		}
		assert_row(row->name, touch(&scene, memory, 0), row->oldest);
		assert_row(row->name, touch(&scene, memory, 1), REFAULT_YES);
		assert_row(row->name, touch(&scene, memory, (uint64_t)(RANGES - 1) * STRIDE),
			   REFAULT_YES);
		scene_close(&scene);
	}
}

static mapping_id map_file(struct scene *scene, size_t number)
{
	struct catalog *catalog = &scene->trace->catalog;
	AUTO_FREE char *path = string_format("/f%zu", number);
	struct object file = { .path = catalog_add_name(catalog, path) };

	return catalog_add_mapping(
		catalog, &(struct mapping){ SCENE_START, SCENE_START + PAGE, .type = REGION_FILE,
					    .object = catalog_add_object(catalog, &file) });
}

/* The round retires every id, the task's too. */
static enum refault touch_file(struct scene *scene, size_t number, bool after_round)
{
	struct task task = *catalog_task(&scene->trace->catalog, scene->task);

	if (after_round)
		trace_forget(scene->trace);
	scene->task = catalog_add_task(&scene->trace->catalog, &task);
	return touch(scene, map_file(scene, number), 0);
}

static void a_file_is_known_by_more_than_its_id(void **state)
{
	enum { MANY_FILES = 20000 };
	static struct sink nowhere;
	struct scene scene = scene_open(TRACE_FROM_EXEC, 0);

	scene.trace->may_forget = true;
	scene.sink = classifier_create(scene.trace, &nowhere);
	scene_exec(&scene);
	assert_int_equal(touch_file(&scene, 0, true), REFAULT_NO);
	assert_int_equal(touch_file(&scene, 1, true), REFAULT_NO);
	assert_int_equal(touch_file(&scene, 0, true), REFAULT_YES);
	for (size_t number = 2; number < MANY_FILES; number++)
		assert_int_not_equal(touch_file(&scene, number, number % 1000 == 0), REFAULT_YES);
	assert_int_equal(touch_file(&scene, 0, true), REFAULT_UNKNOWN);
	scene_close(&scene);
}

static void a_fault_after_the_exit_leaves_no_state_for_long(void **state)
{
	for (int outlives_exec = false; outlives_exec <= true; outlives_exec++) {
		struct process_table table = { sizeof(int), .outlives_exec = outlives_exec };
		struct scene scene = scene_open(0, 0);
		const struct catalog *catalog = &scene.trace->catalog;

		for (int32_t pid = 1; pid < 10 * LATELY_ENDED; pid++) {
			struct notice last = { NOTICE_EXIT, .task = scene_new_image(&scene, pid),
					       .image_ends = true };

			process_table_notice(&table, catalog, &last);
			process_table_get(&table, catalog_task(catalog, last.task));
		}
		assert_int_equal(table.states.count, LATELY_ENDED);
		assert_int_equal(table.keys.count, LATELY_ENDED);
		process_table_free(&table);
		scene_close(&scene);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_stay_few_and_right_live_and_from_the_recording),
		cmocka_unit_test(only_a_passing_string_is_retired),
		cmocka_unit_test(a_page_that_was_forgotten_is_not_called_new),
		cmocka_unit_test(a_file_is_known_by_more_than_its_id),
		cmocka_unit_test(a_fault_after_the_exit_leaves_no_state_for_long),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
