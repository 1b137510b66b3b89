/* Counts, for each object, the faults that were shown without a name. */
#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/function_name.h"
#include "symbol/names_state.h"
#include "trace/allocation_event.h"

static void count_caller(struct names *names, stack_id stack, uint64_t faults)
{
	stack_id own = stack_from_caller(names->trace, stack);

	if (own && own != stack)
		named_site(names, catalog_frame(names->finder.catalog, own)->site)->called_faults +=
			faults;
}

void names_count_faults(struct names *names, const struct fault *faults, size_t count)
{
	struct trace *trace = names->trace;
	bool has_callers = trace_needs(trace, NEED_CALLERS);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		stack_id stack = has_callers ? fault_caller_stack(fault) : 0;

		named_site(names, fault->site)->faults += fault->weight;
		/* A command that keeps its stacks finds their names when the trace is over. */
		if (stack && trace->may_forget)
			count_caller(names, stack, fault->weight);
		else if (stack)
			*SIDE_AT(&names->stack_faults, &trace->catalog.frames, stack) +=
				fault->weight;
	}
	for (size_t i = 0, length; names->generated && i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		generated_count_fault(names, &faults[i], (uint64_t)faults[i].weight * length);
	}
}

/* Shared code has no lines by design, and a compiler leaves some instructions without one. */
static bool lacks_dwarf(struct names *names, site_id id)
{
	const struct named_site *named = &names->sites.items[id];
	object_id object = catalog_site(names->finder.catalog, id)->object;
	const struct object *holder = catalog_object(names->finder.catalog, object);

	if (!named->has_source || named->source.count || !named->name.function)
		return false;
	/* Nothing would give a module's lines. */
	if (holder->type == OBJECT_KERNEL)
		return HAVE_ELF && !names->kernel.image && named->name.object == holder->name;
	return holder->type == OBJECT_FILE && !named->is_described &&
	       !function_name_is_shared(
		       catalog_string(names->finder.catalog, named->name.function));
}

static bool lacks_source(struct names *names, object_id object)
{
	return names_binary(names, object)->object->type == OBJECT_KERNEL &&
	       !names->finder.options.live && !kernel_has_names(&names->kernel);
}

uint64_t names_list_shortfalls(struct names *names, shortfall_list *shortfalls)
{
	size_t objects = names->finder.catalog->objects.count;
	AUTO_FREE struct shortfall *sums = memory_zeroed(objects, sizeof(*sums));
	uint64_t all_faults = 0;

	for (site_id id = 0; id < names->sites.count; id++) {
		const struct named_site *site = &names->sites.items[id];
		uint64_t faults = site->faults + site->called_faults;

		all_faults += site->faults;
		if (site->was_asked && !site->name.function)
			sums[catalog_site(names->finder.catalog, id)->object].faults += faults;
		else if (faults && lacks_dwarf(names, id))
			sums[catalog_site(names->finder.catalog, id)->object].lineless_faults +=
				faults;
	}
	for (object_id id = 1; id < objects; id++) {
		const char *name = catalog_string(names->finder.catalog,
						  catalog_object(names->finder.catalog, id)->name);

		/* Nobody could supply the names of pgflt's own library. */
		if ((!sums[id].faults && !sums[id].lineless_faults && !*binary_slot(names, id)) ||
		    text_equal(name ?: "", "memfd:" ALLOCATION_HELPER))
			continue;

		struct binary *binary = names_binary(names, id);

		VECTOR_PUSH(
			shortfalls,
			(struct shortfall){ id, binary, binary->unnamed_faults + sums[id].faults,
					    sums[id].lineless_faults, lacks_source(names, id) });
	}
	return all_faults;
}

void names_finish(struct names *names)
{
	struct hint_totals totals = names->totals;
	shortfall_list shortfalls = { 0 };

	if (names->symfs_errno)
		gaps_warn(names->finder.gaps, GAP_NAMES, "cannot use --symfs %s: %s",
			  names->finder.options.symfs, strerror(names->symfs_errno));
	for (stack_id stack = 0; stack < names->stack_faults.count; stack++)
		if (names->stack_faults.items[stack])
			count_caller(names, stack, names->stack_faults.items[stack]);
	SIDE_FREE(&names->stack_faults);
	totals.faults += names_list_shortfalls(names, &shortfalls);
	hints_give(&names->finder, shortfalls.items, shortfalls.count, &totals);
	generated_advise(names, hints_fewest_faults(totals.faults));
	VECTOR_FREE(&shortfalls);
}
