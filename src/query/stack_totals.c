#include "query/stack_totals.h"

#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/names.h"

#define KEY_SIZE offsetof(struct stack_total, cost)

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stack_totals_add(CONTAINER_OF(sink, struct stack_totals, sink), &faults[i]);
	return NULL;
}

void stack_totals_init(struct stack_totals *totals, struct trace *trace, bool labelled)
{
	*totals = (struct stack_totals){ { .faults = add_faults }, trace, labelled };
	table_init(&totals->table, sizeof(struct stack_total), KEY_SIZE);
}

void stack_totals_free(struct stack_totals *totals)
{
	table_free(&totals->table);
	stack_weights_free(&totals->weights);
}

uint32_t stack_totals_add(struct stack_totals *totals, const struct fault *fault)
{
	const struct catalog *catalog = &totals->trace->catalog;
	struct stack_total key = { .comm = catalog_task(catalog, fault->task)->comm,
				   .stack = stack_weights_choose(&totals->weights, totals->trace,
								 fault),
				   .site = fault->site };

	if (totals->labelled) {
		struct caller caller = fault_caller(totals->trace, fault);
		struct caller allocator = stack_caller(totals->trace, fault->allocation);

		key.region = catalog_mapping(catalog, fault->mapping)->region;
		key.kind = fault->concluded.kind;
		key.cause = fault->concluded.cause;
		key.holder = fault_holder(fault);
		key.holder_call = fault_holder_call(fault);
		key.caller = caller.function;
		key.caller_source = caller.place;
		key.allocated_in = allocator.function;
		key.allocated_source = allocator.place;
		key.allocation_size = fault->allocation_size;
	}
	if (!totals->recent || memcmp(stack_totals_at(totals, totals->recent), &key, KEY_SIZE) != 0)
		totals->recent = table_intern(&totals->table, &key);

	struct stack_total *total = table_at(&totals->table, totals->recent);

	cost_add(&total->cost, cost_of(fault));
	if (totals->labelled)
		private_bytes_add(&total->bytes, fault_private_bytes(totals->trace, fault), 1);
	totals->faults += fault->weight;
	totals->without_stack += key.stack ? 0 : fault->weight;
	return totals->recent;
}

void frame_name(struct buffer *out, struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);
	const char *object = trace_string(trace, name.object) ?: "unknown";
	bool needs_brackets = !name.function && object[0] != '[';

	buffer_repeat(out, '[', needs_brackets);
	text_printable(out, trace_string(trace, name.function) ?: object);
	buffer_repeat(out, ']', needs_brackets);
}
