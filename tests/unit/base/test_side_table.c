/* Retiring ids, and what that does to the side tables. */
#include "base/table.h"
#include "unit.h"

static void retiring_agrees_with_an_array(void **state)
{
	enum { KEYS = 300 };
	SIDE_TABLE(uint64_t) numbers = { 0 };
	SIDE_TABLE(char *) texts = { .table.release = cleanup_free };
	uint32_t ids[KEYS] = { 0 };
	uint64_t seed = 1;
	struct table table;

	table_init(&table, sizeof(uint64_t), sizeof(uint64_t));
	for (int step = 0; step < 5000; step++) {
		uint64_t key = random_below(&seed, KEYS);

		if (ids[key]) {
			table_retire(&table, ids[key]);
			ids[key] = 0;
		} else {
			ids[key] = table_intern(&table, &key);
			assert_int_equal(*SIDE_AT(&numbers, &table, ids[key]), 0);
			assert_null(*SIDE_AT(&texts, &table, ids[key]));
			numbers.items[ids[key]] = key + 1;
			texts.items[ids[key]] = string_copy("kept");
		}
		for (key = 0; key < KEYS; key++) {
			assert_int_equal(table_find(&table, &key), ids[key]);
			assert_true(!ids[key] || numbers.items[ids[key]] == key + 1);
		}
	}
	assert_true(table.count <= KEYS + 1);
	SIDE_FREE(&numbers);
	assert_ptr_equal(table.side_tables, &texts.table);
	SIDE_FREE(&texts);
	assert_null(table.side_tables);
	table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(retiring_agrees_with_an_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
