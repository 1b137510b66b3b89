#include "pipeline/pipeline.h"
#include "unit.h"

/* check reads a baseline and then runs live, and only the first may be capped. */
static void the_memory_cap_lasts_as_long_as_a_saved_input(void **state)
{
	const struct options options = { .input = "/dev/null" };
	const size_t huge = SIZE_MAX / 2;
	struct pipeline outer = { 0 }, inner = { 0 };

	setenv("PGFLT_MAX_MEMORY", "1G", 1);
	assert_true(memory_cap_allows(huge));
	assert_fails(pipeline_open(&outer, &options));
	assert_fails(pipeline_open(&inner, &options));
	assert_false(memory_cap_allows(huge));
	assert_int_equal(memory_cap_reached(), 1024 * MIB);
	pipeline_close(&inner);
	assert_false(memory_cap_allows(huge));
	pipeline_close(&outer);
	assert_true(memory_cap_allows(huge));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_memory_cap_lasts_as_long_as_a_saved_input),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
