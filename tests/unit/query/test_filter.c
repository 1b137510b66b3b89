/* The language of --filter, on one fault whose every field is known by construction. */
#include "query/filter.h"
#include "scene.h"

static struct fault major_fault(struct scene *scene)
{
	struct catalog *catalog = &scene->trace->catalog;
	struct fault fault =
		scene_fault(scene, scene_mapping(scene, REGION_HEAP, READ_WRITE), 2, 0);
	stack_id caller = catalog_add_frame(
		catalog, &(struct frame){ 1, scene_site(scene, "server", "main") });

	fault.type = FAULT_MAJOR;
	fault.duration_ns = 1500 * NS_PER_US;
	fault.blocked_ns = UNMEASURED;
	fault.site = scene_site(scene, "libdb.so", "load_table");
	fault.stack = catalog_add_frame(catalog, &(struct frame){ 2, fault.site, caller });
	fault.concluded = (struct conclusions){ .kind = KIND_SWAP, .refault = REFAULT_YES };
	return fault;
}

static void a_function_goes_by_several_names(void **state)
{
	static const struct {
		const char *text;
		const char *function;
		bool passes;
	} rows[] = {
		{ "function == fill", "fill.constprop.0.isra.0", true },
		{ "function == fill", "fill.part.0.cold", true },
		{ "function == fill", "fill.lto_priv.0", true },
		{ "function == fill", "fill.llvm.1234567", true },
		{ "function == fill.cold", "fill", false },
		{ "function == main", "main.fill", false },
		{ "function == fill", "fill(void (*)(int)) const &.cold", true },
		{ "function == fill.cold", "fill(int).cold", true },
		{ "function == 'fill(int)'", "fill(int).cold", true },
		{ "function == 'fill(int)'", "fill(long)", false },
		{ "function ~ *Table*", "fill(Table&)", false },
		{ "function == 'A::operator()'", "A::operator()(int)", true },
		{ "function == A::operator", "A::operator()", false },
		{ "function == b", "a or b [shared]", true },
		{ "function == 'a or b [shared]'", "a or b [shared]", true },
		{ "function == b", "a or b", false },
	};

	ROWS_EACH(row, rows) {
		struct scene scene = scene_open(TRACE_DURATIONS, 0);
		struct fault fault = major_fault(&scene);
		struct filter *filter;

		fault.site = scene_site(&scene, "server", row->function);
		assert_succeeds(filter_parse(row->text, &filter));
		if (filter_matches(filter, scene.trace, &fault) != row->passes)
			fail_msg("%s, on %s", row->text, row->function);
		filter_destroy(filter);
		scene_close(&scene);
	}
}

static void expressions_choose_faults(void **state)
{
	static const struct {
		const char *text;
		bool passes;
	} rows[] = {
		{ "type == major", true },
		{ "function~load_*&&type!=minor", true },
		{ "function ~ 'load_*' && comm !~ db-*", true },
		{ "kind ~ sw*", true },
		{ "duration > 0.001us && duration <= 1h", true },
		{ "type == minor", false },
		{ "type != minor", true },
		{ "kind == swap", true },
		{ "refault", true },
		{ "!refault", false },
		{ "duration > 1ms", true },
		{ "duration > 1.5ms", false },
		{ "duration >= 1500us", true },
		{ "duration_ns == 1500000", true },
		{ "duration <= 1s", true },
		{ "duration < 1500000ns", false },
		{ "page_size == 4K", true },
		{ "address == 0x10002040", true },
		{ "pid == 100", true },
		{ "region == [heap]", true },
		{ "region ~ [heap]", true },
		{ "comm ~ \"ser*\"", true },
		{ "comm == \"ser*\"", false },
		{ "function ~ load_*", true },
		{ "object == libdb.so", true },
		{ "stack == main", true },
		{ "stack == other", false },
		{ "blocked == null", true },
		{ "blocked != null", false },
		{ "blocked > 0", false },
		{ "blocked <= 0", false },
		{ "!(blocked > 0)", true },
		{ "file == null", true },
		{ "type == minor && pid == 1 || refault", true },
		{ "type == minor && (pid == 1 || refault)", false },
		{ "refault || pid == 1 && type == minor", true },
		{ "!(refault || pid == 1)", false },
	};
	struct scene scene = scene_open(0, 0);
	struct fault fault = major_fault(&scene);

	ROWS_EACH(row, rows) {
		struct filter *filter;

		assert_succeeds(filter_parse(row->text, &filter));
		assert_row(row->text, filter_matches(filter, scene.trace, &fault), row->passes);
		filter_destroy(filter);
	}
	scene_close(&scene);
}

static void assert_refused(const char *text, const char *first, const char *second)
{
	struct filter *filter;
	struct error *error = filter_parse(text, &filter);
	AUTO_FREE char *said = error ? string_format("%s\n%s", error->message, error->remedy ?: "")
				     : string_copy("");

	assert_row(text, strstr(said, first) && strstr(said, second), true);
	error_free(error);
}

static void nonsense_is_refused(void **state)
{
	static const char *const rows[][3] = {
		{ "type == major && duraton > 1ms", "column 18:", "did you mean duration_ns?" },
		{ "type == mayor", "column 9:", "minor major unfinished" },
		{ "duration > 5 parsecs", "column 12:", "needs a unit" },
		{ "weight > 5 parsecs", "column 12:", "expected && or ||" },
		{ "duration > 5kg", "column 12:", "not a time" },
		{ "comm = x", "column 6:", "expected one of" },
		{ "comm < x", "column 6:", "is text" },
		{ "pid ~ 1*", "column 5:", "is a number" },
		{ "comm == \"open", "column 9:", "never closed" },
		{ "(pid == 1", "column 10:", "expected )" },
		{ "pid == 1 &&", "column 12:", "name of a field" },
		{ "", "column 1:", "name of a field" },
	};
	static const char *const endless[] = { "(", "!", "pid == 1 || " };

	ROWS_EACH(row, rows)
		assert_refused((*row)[0], (*row)[1], (*row)[2]);
	ROWS_EACH(part, endless) {
		AUTO_BUFFER text = { 0 };

		for (int i = 0; i < 5000; i++)
			buffer_text(&text, *part);
		assert_refused(buffer_string(&text), "column", "limit");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_goes_by_several_names),
		cmocka_unit_test(expressions_choose_faults),
		cmocka_unit_test(nonsense_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
