#include "assemble/generated_code.h"

#include "base/text.h"
#include "symbol/jit/generated.h"

/* Runtimes that map their code twice, to keep writing and running apart, do so with a memfd. */
bool generated_code_is_in(struct resolver *resolver, const struct mapping *mapping)
{
	if (!mapping->object)
		return mapping->flags & MAPPING_EXEC && mapping->type != REGION_SPECIAL &&
		       mapping->type != REGION_FILE;
	return mapping->type == REGION_SHMEM && mapping->flags & MAPPING_SHARED &&
	       !names_segments(resolver->trace->names, mapping->object);
}

static object_id add_object(struct resolver *resolver, const struct process *process)
{
	struct catalog *catalog = &resolver->trace->catalog;

	return catalog_add_object(catalog,
				  &(struct object){ .type = OBJECT_JIT,
						    .path = catalog_add_string(catalog, "[jit]"),
						    .pid = process->pid,
						    .variant = process->image });
}

static object_id object_of(struct resolver *resolver, struct process *process, uint64_t time_ns)
{
	if (!process->jit) {
		process->jit = add_object(resolver, process);
		generated_begin(resolver->trace->names, process->jit, process->parent_pid, time_ns);
	}
	return process->jit;
}

static uint8_t find_runtime(const struct trace *trace, const struct address_space *space)
{
	uint8_t runtime = UNKNOWN_RUNTIME;

	for (const struct area *area = address_space_at_or_above(space, 0); area;
	     area = address_space_at_or_above(space, area->mapping.end)) {
		if (!area->mapping.object || !(area->mapping.flags & MAPPING_EXEC))
			continue;

		uint8_t found = jit_runtime_of(trace_string(trace, area->mapping.region) ?: "");

		/* Nothing tells whose the code is, where one runtime holds another. */
		if (found && runtime && found != runtime)
			return UNKNOWN_RUNTIME;
		runtime = found ?: runtime;
	}
	return runtime;
}

site_id generated_code_site(struct resolver *resolver, struct process *process, struct site site)
{
	struct trace *trace = resolver->trace;

	site.object = object_of(resolver, process, 0);
	if (generated_first_runs(trace->names, site.object))
		generated_set_runtime(trace->names, site.object,
				      find_runtime(trace, &process->space));
	return generated_settle(trace->names, resolver_add_site(resolver, &site));
}

void generated_code_mapped(struct resolver *resolver, struct process *process,
			   const struct mapping *mapping, struct range fresh, uint64_t time_ns)
{
	struct trace *trace = resolver->trace;
	const struct area *area = mapping->flags & MAPPING_EXEC
					  ? address_space_find(&process->space, mapping->start)
					  : NULL;

	if (!area)
		return;
	if (mapping_has_file(mapping) &&
	    text_matches_any("jit-[0-9]*.dump", trace_string(trace, mapping->region) ?: ""))
		generated_add_dump(trace->names, object_of(resolver, process, time_ns),
				   mapping->object, time_ns);
	else if (generated_code_is_in(resolver, &area->mapping))
		generated_change(trace->names, object_of(resolver, process, time_ns), fresh,
				 time_ns);
}

void generated_code_faulted(struct resolver *resolver, struct process *process,
			    const struct fault *fault)
{
	struct trace *trace = resolver->trace;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
	uint64_t page = fault->address & ~(trace_page_size(trace) - 1);

	/* Shared code may be changed at any time, by another process or through another mapping. */
	if (mapping->flags & MAPPING_EXEC && mapping->flags & (MAPPING_WRITE | MAPPING_SHARED) &&
	    generated_code_is_in(resolver, mapping))
		generated_change(trace->names, process->jit,
				 (struct range){ page, page + trace_page_size(trace) },
				 fault->time_ns);
}

void generated_code_forked(struct resolver *resolver, struct process *child,
			   const struct process *parent, uint64_t time_ns)
{
	if (!parent->jit || child == parent || child->jit)
		return;
	child->jit = add_object(resolver, child);
	generated_fork(resolver->trace->names, child->jit, parent->jit, time_ns);
}
