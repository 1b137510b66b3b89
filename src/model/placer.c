#include "model/placer.h"

#include "model/regions.h"

void placer_init(struct placer *placer, struct trace *trace)
{
	struct object kernel = { .type = OBJECT_KERNEL,
				 .path = catalog_add_string(&trace->catalog, "kernel") };

	*placer = (struct placer){ .trace = trace,
				   .kernel = catalog_add_object(&trace->catalog, &kernel) };
}

struct mapping placer_map(struct placer *placer, struct process *process,
			  const struct map_event *event)
{
	struct mapping mapping = region_from_event(&placer->trace->catalog, process->pid, event);

	address_space_map(&process->space, &mapping);
	if (mapping.object && mapping.flags & MAPPING_EXEC)
		names_object_mapped(placer->trace->names, mapping.object, process->pid, &mapping);
	return mapping;
}

void placer_remap(struct process *process, const struct remap_event *event)
{
	const struct area *old = address_space_find(&process->space, event->old_start);
	struct mapping moved = old ? old->mapping : (struct mapping){ 0 };

	if (moved.object)
		moved.file_offset = mapping_file_offset(&moved, event->old_start);
	moved.start = event->new_start;
	moved.end = event->new_start + event->new_size;
	if (!event->keeps_old)
		address_space_unmap(&process->space, event->old_start,
				    event->old_start + event->old_size);
	if (moved.type == REGION_UNKNOWN)
		address_space_unmap(&process->space, moved.start, moved.end);
	else
		address_space_map(&process->space, &moved);
}

/* A loaded object has its code where this bias says; a file that is merely mapped does not. */
static bool code_agrees(struct address_space *space, const struct layout *layout, object_id object,
			uint64_t bias)
{
	VECTOR_EACH(segment, &layout->segments) {
		if (!(segment->flags & MAPPING_EXEC))
			continue;

		const struct area *code = address_space_find(space, bias + segment->address);

		return code && code->mapping.object == object &&
		       code->mapping.flags & MAPPING_EXEC &&
		       mapping_file_offset(&code->mapping, bias + segment->address) ==
			       segment->file_offset;
	}
	return false;
}

static void find_bias(struct placer *placer, struct address_space *space, struct mapping *mapping)
{
	const struct layout *layout = names_segments(placer->trace->names, mapping->object);

	if (!layout)
		return;
	VECTOR_EACH(segment, &layout->segments) {
		uint64_t bias = mapping->start - mapping->file_offset + segment->file_offset -
				segment->address;

		if (code_agrees(space, layout, mapping->object, bias)) {
			mapping->bias = bias;
			mapping->flags |= MAPPING_LOADED;
			return;
		}
	}
}

mapping_id placer_data(struct placer *placer, struct thread *thread, uint64_t address)
{
	struct area *area = address_space_find(&thread->process->space, address);

	if (!area)
		return 0;
	if (!area->placed) {
		struct mapping mapping = area->mapping;

		if (mapping_has_file(&mapping))
			find_bias(placer, &thread->process->space, &mapping);
		area->placed = catalog_add_mapping(&placer->trace->catalog, &mapping);
	}
	return area->placed;
}

site_id placer_code(struct placer *placer, struct process *process, uint64_t ip,
		    enum fault_mode mode, bool is_return)
{
	struct catalog *catalog = &placer->trace->catalog;
	struct site site = { .offset = ip, .is_return = is_return };
	const struct area *area =
		mode == MODE_KERNEL ? NULL : address_space_find(&process->space, ip - is_return);

	if (mode == MODE_KERNEL) {
		site.object = placer->kernel;
	} else if (area && area->mapping.object) {
		site.object = area->mapping.object;
		site.offset = mapping_file_offset(&area->mapping, ip);
	}

	site_id *recent = &placer->recent_sites[site.offset % PLACER_RECENT_SITES];

	if (!*recent || memcmp(catalog_site(catalog, *recent), &site, sizeof(site)) != 0)
		*recent = catalog_add_site(catalog, &site);
	return *recent;
}

stack_id placer_stack(struct placer *placer, struct process *process, const struct callchain *chain)
{
	uint32_t limit = placer->trace->needs.max_stack;
	stack_id stack = 0;

	for (uint32_t i = limit ? MIN(chain->depth, limit) : chain->depth; i--;) {
		/* Each mode's first address is where it was interrupted; the rest are return
		 * addresses. */
		bool is_return = i != 0 && i != chain->kernel_depth;
		struct frame frame = { .ip = chain->ips[i], .caller = stack };

		frame.site =
			placer_code(placer, process, frame.ip,
				    i < chain->kernel_depth ? MODE_KERNEL : MODE_USER, is_return);
		stack = catalog_add_frame(&placer->trace->catalog, &frame);
	}
	return stack;
}
