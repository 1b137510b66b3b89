/* The text of a filter. One that parses is put to a fault, and so is its negation. */
#include "fuzz.h"
#include "query/filter.h"

static struct fault make_fault(struct catalog *catalog)
{
	struct task task = { .pid = 7, .tid = 8, .comm = catalog_add_string(catalog, "db-writer") };
	struct mapping heap = { .start = 0x1000,
				.end = 0x9000,
				.region = catalog_add_string(catalog, "[heap]") };

	return (struct fault){ .duration_ns = 2 * NS_PER_MS,
			       .blocked_ns = UNMEASURED,
			       .address = 0x2008,
			       .weight = 1,
			       .task = catalog_add_task(catalog, &task),
			       .mapping = catalog_add_mapping(catalog, &heap),
			       .type = FAULT_MAJOR };
}

bool fuzz_input(struct reader input)
{
	AUTO_BUFFER text = { 0 };
	struct filter *filter, *opposite;

	buffer_add(&text, input.next, input.left);
	if (!fuzz_succeeded(filter_parse(buffer_string(&text), &filter)))
		return false;

	AUTO_FREE char *negated = string_format("!(%s)", buffer_string(&text));
	struct trace *trace = fuzz_trace();
	struct fault fault = make_fault(&trace->catalog);
	bool matches = filter_matches(filter, trace, &fault);

	trace->needs.wanted =
		fields_needs((struct field_request){ .named = filter_fields(filter) });
	/* It may be one level too deep. */
	if (fuzz_succeeded(filter_parse(negated, &opposite))) {
		FUZZ_ASSERT(filter_matches(opposite, trace, &fault) != matches);
		filter_destroy(opposite);
	}
	filter_destroy(filter);
	fuzz_trace_destroy(trace);
	return true;
}
