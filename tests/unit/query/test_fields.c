/* What asking for a field costs, and what the table says of each. */
#include "query/fields.h"
#include "scene.h"

#define COSTLY (NEED_ACCESS | NEED_SOURCE_LINES | NEED_STACKS)

static void a_costly_field_is_gathered_only_when_named(void **state)
{
	static const struct {
		const char *name;
		struct field_request request;
		uint32_t needs;
	} rows[] = {
		{ "function", { .named = FIELD_BIT(FUNCTION) }, 0 },
		{ "cgroup", { .shown = FIELD_BIT(CGROUP) }, NEED_CGROUP },
		{ "access shown", { .shown = FIELD_BIT(ACCESS) }, NEED_MEMORY | NEED_KINDS },
		{ "access named",
		  { .named = FIELD_BIT(ACCESS) },
		  NEED_MEMORY | NEED_KINDS | NEED_ACCESS },
		{ "stack shown", { .shown = FIELD_BIT(STACK) }, 0 },
		{ "stack named", { .named = FIELD_BIT(STACK) }, NEED_STACKS },
	};

	ROWS_EACH(row, rows)
		assert_row(row->name, fields_needs(row->request), row->needs);
	assert_int_equal(fields_needs((struct field_request){ .shown = ALL_FIELDS }) & COSTLY, 0);
	assert_int_equal(fields_needs((struct field_request){ .named = ALL_FIELDS }) & COSTLY,
			 COSTLY);
}

/* Grouping asks such a field once for a whole run, so a wrong mark would merge rows. */
static void a_field_by_shape_ignores_the_rest_of_the_fault(void **state)
{
	struct scene scene = scene_open(0, 0);
	struct fault first =
		scene_fault(&scene, scene_mapping(&scene, REGION_FILE, MAPPING_READ), 0, 0);
	struct fault second;

	memset(&second, 0x11, sizeof(second));
	second.shape = first.shape;
	ROWS_EACH(field, fields) {
		uint64_t a = 0, b = 0;

		if (!field->by_shape)
			continue;
		assert_row(field->name, field->get(scene.trace, &first, &a),
			   field->get(scene.trace, &second, &b));
		assert_row(field->name, a, b);
	}
	scene_close(&scene);
}

static void any_byte_of_the_shape_ends_a_run(void **state)
{
	for (size_t at = 0; at < sizeof(struct fault_shape); at++) {
		struct fault faults[3] = { { .time_ns = 1 }, { .address = 2 } };

		((char *)&faults[2].shape)[at] = 1;
		assert_int_equal(fault_run_length(faults, 3), 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_costly_field_is_gathered_only_when_named),
		cmocka_unit_test(a_field_by_shape_ignores_the_rest_of_the_fault),
		cmocka_unit_test(any_byte_of_the_shape_ends_a_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
