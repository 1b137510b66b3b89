#include "assemble/resolver.h"

#include "assemble/generated_code.h"
#include "assemble/loaded_objects.h"
#include "assemble/regions.h"
#include "symbol/names.h"

/* After this many extensions, an area is assumed to keep growing. */
enum { FEW_GROWTHS = 8 };

void resolver_init(struct resolver *resolver, struct trace *trace, struct system_probe *probe)
{
	struct object kernel = { .type = OBJECT_KERNEL,
				 .path = catalog_add_string(&trace->catalog, "kernel") };

	*resolver = (struct resolver){ .trace = trace,
				       .probe = probe,
				       .kernel = catalog_add_object(&trace->catalog, &kernel) };
}

/* Rounds up by at most a quarter, so a growing heap adds few catalog entries per doubling. */
static uint64_t with_room_to_grow(const struct mapping *mapping)
{
	uint64_t size = mapping->end - mapping->start;
	uint64_t step = UINT64_C(1) << (63 - __builtin_clzll(size / 4 | 1));

	return MAX(mapping->start + page_above(size, step), mapping->end);
}

/* The answer depends on the area's neighbours, so a process that shares the area doesn't get it. */
static mapping_id remember(struct resolver *resolver, struct address_space *space,
			   const struct area *area, const struct mapping *mapping)
{
	return address_space_own(space, area)->resolved =
		       catalog_add_mapping(&resolver->trace->catalog, mapping);
}

/* The kernel merges a .bss with its neighbours, so the area may have to be split first. */
static mapping_id resolve_anonymous(struct resolver *resolver, struct address_space *space,
				    const struct area *area, uint64_t address)
{
	struct mapping bss;

	if (loaded_find_bss(resolver->trace, space, area, &bss)) {
		address_space_cut(space, bss.start);
		address_space_cut(space, bss.end);
		area = address_space_find(space, address);
		if (address >= bss.end)
			return resolve_anonymous(resolver, space, area, address);
		if (address >= bss.start)
			return remember(resolver, space, area, &bss);
	}

	struct mapping mapping = area->mapping;

	/* A copy of an object's code names that code, but as memory it is anonymous. */
	mapping.object = 0;
	mapping.file_offset = 0;
	mapping.flags |= area->history.is_unannounced ? MAPPING_UNANNOUNCED : 0U;
	if (area->history.growths > FEW_GROWTHS)
		mapping.end = with_room_to_grow(&mapping);
	return remember(resolver, space, area, &mapping);
}

static mapping_id resolve_area(struct resolver *resolver, struct address_space *space,
			       const struct area *area, uint64_t address)
{
	struct mapping mapping = area->mapping;

	if (region_is_anonymous(&mapping))
		return resolve_anonymous(resolver, space, area, address);
	if (mapping_has_file(&mapping))
		loaded_find_bias(resolver->trace, space, &mapping);
	return remember(resolver, space, area, &mapping);
}

mapping_id resolve_data(struct resolver *resolver, struct process *process, uint64_t address)
{
	struct address_space *space = &process->space;
	const struct area *area = address_space_find(space, address);

	if (!area)
		return 0;
	if (process->stacks.tree && area->mapping.type == REGION_ANON &&
	    address_space_find(&process->stacks, address)) {
		space = &process->stacks;
		area = address_space_find(space, address);
	}
	return area->resolved ?: resolve_area(resolver, space, area, address);
}

site_id resolver_add_site(struct resolver *resolver, const struct site *site)
{
	struct catalog *catalog = &resolver->trace->catalog;
	site_id *recent = &resolver->recent_sites[site->offset % RESOLVER_RECENT_SITES];

	if (!*recent || memcmp(catalog_site(catalog, *recent), site, sizeof(*site)) != 0)
		*recent = catalog_add_site(catalog, site);
	return *recent;
}

site_id resolve_code(struct resolver *resolver, struct process *process, uint64_t ip,
		     enum fault_mode mode, bool is_return)
{
	struct site site = { .offset = ip, .is_return = is_return };
	const struct area *area =
		mode == MODE_KERNEL ? NULL : address_space_find(&process->space, ip - is_return);

	if (mode == MODE_KERNEL) {
		site.object = resolver->kernel;
	} else if (area && generated_code_is_in(resolver, &area->mapping)) {
		return generated_code_site(resolver, process, site);
	} else if (area && area->mapping.object) {
		site.object = area->mapping.object;
		site.offset = mapping_file_offset(&area->mapping, ip);
	}
	return resolver_add_site(resolver, &site);
}

stack_id resolve_stack(struct resolver *resolver, struct process *process,
		       const struct callchain *chain)
{
	uint32_t limit = resolver->trace->needs.max_stack;
	stack_id stack = 0;

	if (!chain->depth && !chain->sample)
		return 0;
	resolver->unwinder = resolver->unwinder ?: unwinder_create(resolver->trace);
	chain = unwinder_run(resolver->unwinder, process, chain);
	for (uint32_t i = limit ? MIN(chain->depth, limit) : chain->depth; i--;) {
		/* Each mode's first address is where it was interrupted. */
		bool is_return = chain->interrupted ? !chain->interrupted[i]
						    : i != 0 && i != chain->kernel_depth;
		struct frame frame = { .ip = chain->ips[i], .caller = stack };

		frame.site =
			resolve_code(resolver, process, frame.ip,
				     i < chain->kernel_depth ? MODE_KERNEL : MODE_USER, is_return);
		stack = catalog_add_frame(&resolver->trace->catalog, &frame);
	}
	resolver_note_user(resolver, process, stack);
	return stack;
}

void resolver_note_user(struct resolver *resolver, const struct process *process, stack_id stack)
{
	if (resolver->trace->may_forget)
		*SIDE_AT(&resolver->stack_users, &resolver->trace->catalog.frames, stack) =
			process->pid;
}
