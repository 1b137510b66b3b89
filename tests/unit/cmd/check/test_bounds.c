/* check's bounds on what was spent, and the verdict that follows. */
#include "cmd/check/bounds.h"
#include "pipeline/stages.h"
#include "scene.h"

#define NO_COUNT UNMEASURED

/* Each run has ten traced faults of 1 us, of unknown kind, and two of them are major. */
static void a_run_passes_only_when_that_is_certain(void **state)
{
	static const struct {
		const char *name;
		const char *limits;
		uint64_t verdict;
		uint64_t kernel_count;
		uint64_t gaps;
		const char *filter;
		int64_t exit_status;
	} rows[] = {
		{ "at the limit", "faults=10,major=2,stall=10us", VERDICT_WITHIN, 10 },
		{ "one fault over", "faults=9", VERDICT_OVER, 10 },
		{ "one major over", "major=1", VERDICT_OVER, 10 },
		{ "stall over", "stall=9us", VERDICT_OVER, 10 },
		{ "untraced faults count", "faults=14", VERDICT_OVER, 15 },
		{ "and may fit", "faults=15", VERDICT_WITHIN, 15 },
		{ "nothing counted them", "faults=100", VERDICT_UNSURE, NO_COUNT },
		{ "over without them", "faults=9", VERDICT_OVER, NO_COUNT },
		{ "lost", "faults=100", VERDICT_UNSURE, 10, GAP_LOST },
		{ "over despite a loss", "faults=9", VERDICT_OVER, 10, GAP_LOST },
		{ "damaged", "faults=100", VERDICT_UNSURE, 10, GAP_DAMAGED },
		{ "stopped early", "faults=100", VERDICT_UNSURE, 10, GAP_STOPPED },
		{ "an estimate can't fail", "faults=9", VERDICT_UNSURE, 10, GAP_SAMPLED },
		{ "nor can a failed command", "faults=9", VERDICT_UNSURE, 10, .exit_status = 1 },
		{ "a filter judges traced faults", "faults=2", VERDICT_WITHIN, NO_COUNT, 0,
		  "type == major" },
		{ "a filter on what isn't known", "faults=9", VERDICT_UNSURE, 10, 0,
		  "kind == zero" },
		{ "fits even if all pass", "faults=10", VERDICT_WITHIN, 10, 0, "kind == zero" },
		{ "decided by its other half", "faults=0", VERDICT_WITHIN, 10, 0,
		  "kind == zero && pid == 1" },
		{ "a filter for what was hidden", "faults=0", VERDICT_UNSURE, 10, GAP_USER_ONLY,
		  "mode == kernel" },
		{ "the same as root", "faults=0", VERDICT_WITHIN, 10, 0, "mode == kernel" },
	};

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(TRACE_DURATIONS, row->gaps);
		struct selection selection = { .keeps_unmatched = true };
		struct budget budget = { 0 };
		AUTO_USAGE usage = { 0 };

		assert_succeeds(budget_parse(&budget, row->limits));
		if (row->filter)
			assert_succeeds(filter_parse(row->filter, &selection.filter));

		struct bounds_options options = { .target = &(struct target){ 0 },
						  .filter = selection.filter };

		scene.sink = selector_create(scene.trace, &selection,
					     bounds_sink_create(scene.trace, &options, &usage));
		for (uint64_t page = 0; page < 10; page++) {
			struct fault fault = scene_fault(&scene, 0, page, 0);

			fault.type = page < 2 ? FAULT_MAJOR : FAULT_MINOR;
			scene_deliver(&scene, fault);
		}
		scene.trace->totals.kernel_count = row->kernel_count;
		scene.trace->totals.kernel_major = 2;
		scene.trace->exit_status = (int)row->exit_status;
		assert_succeeds(sink_finish(scene.sink));
		assert_row(row->name, budget_judge(&budget, &usage), row->verdict);
		scene_close(&scene);
		filter_destroy(selection.filter);
	}
}

/* The thread is judged from 100 to 200 ns, and has one traced fault, from 150 to 151. */
static void readings_of_a_counter_bound_the_untraced_faults(void **state)
{
	static const struct {
		const char *name;
		struct interval untraced;
		struct {
			uint64_t time_ns, count;
		} readings[4];
	} rows[] = {
		{ "no reading", { 0, UNMEASURED } },
		{ "none after the end", { 0, UNMEASURED }, { { 90, 5 }, { 190, 6 } } },
		{ "no growth but the traced fault", { 0, 0 }, { { 90, 5 }, { 210, 6 } } },
		{ "growth at an unknown time", { 0, 3 }, { { 90, 5 }, { 210, 9 } } },
		{ "growth inside", { 3, 3 }, { { 90, 5 }, { 110, 5 }, { 190, 9 }, { 210, 9 } } },
		{ "growth partly inside",
		  { 1, 3 },
		  { { 90, 5 }, { 110, 6 }, { 190, 8 }, { 210, 9 } } },
		{ "a counter that went back", { 0, UNMEASURED }, { { 90, 5 }, { 210, 2 } } },
	};

	ROWS_EACH(row, rows) {
		struct thread_bounds bounds = { 0 };
		struct interval got[COUNT_KINDS];

		thread_bounds_open_span(&bounds, 0, 100);
		thread_bounds_close_span(&bounds, 200);
		ROWS_EACH(reading, row->readings)
			if (reading->time_ns)
				thread_bounds_add_reading(
					&bounds, &(struct thread_counters){
							 .reading = { reading->time_ns,
								      reading->time_ns + 1,
								      { { reading->count } } } });
		thread_bounds_add_fault(&bounds, &(struct fault){ 150, 1, .type = FAULT_MINOR });
		thread_bounds_finish(&bounds, 300);
		thread_bounds_hidden_in(&bounds, bounds.spans.items, got);
		assert_row(row->name, got[COUNT_ALL].low, row->untraced.low);
		assert_row(row->name, got[COUNT_ALL].high, row->untraced.high);
		thread_bounds_free(&bounds);
	}
}

/* A call makes 30 faults from 110 to 190 ns, and a reading from within it holds 20 of them. */
static void a_known_call_is_not_counted_again(void **state)
{
	static const uint64_t readings[][2] = { { 90, 5 }, { 140, 25 }, { 210, 35 } };

	for (uint64_t others = 0; others <= 2; others += 2) {
		struct thread_bounds bounds = { 0 };
		struct interval got[COUNT_KINDS];

		thread_bounds_open_span(&bounds, 0, 145);
		thread_bounds_close_span(&bounds, 200);
		for (size_t i = 0; i < COUNT_OF(readings); i++)
			thread_bounds_add_reading(
				&bounds, &(struct thread_counters){
						 .reading = { readings[i][0],
							      readings[i][0] + 1,
							      { { readings[i][1] +
								  (i == 2) * others } } } });
		thread_bounds_advance(&bounds, 150);
		thread_bounds_add_call(&bounds, 110, 190, (struct counts){ { 30 } });
		thread_bounds_finish(&bounds, 300);
		thread_bounds_hidden_in(&bounds, bounds.spans.items, got);
		assert_int_equal(got[COUNT_ALL].low, 0);
		/* The five from before may be taken for later ones, but none of the thirty. */
		assert_in_range(got[COUNT_ALL].high, others, others + 5);
		thread_bounds_free(&bounds);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_passes_only_when_that_is_certain),
		cmocka_unit_test(readings_of_a_counter_bound_the_untraced_faults),
		cmocka_unit_test(a_known_call_is_not_counted_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
