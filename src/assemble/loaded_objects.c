#include "assemble/loaded_objects.h"

#include "assemble/regions.h"
#include "symbol/names.h"

/* How far to look for an object's other parts: mprotect can split it into any number. */
enum { MAX_NEIGHBOURS = 16 };

/*
 * Whether the segments are where this load bias puts them. Some may be absent: an input can lack
 * data mappings, and a program can move its code into anonymous huge pages.
 */
static bool segments_agree(struct address_space *space, const struct layout *layout,
			   object_id object, uint64_t bias)
{
	size_t found = 0;
	bool has_code = false, code_found = false;

	VECTOR_EACH(segment, &layout->segments) {
		uint64_t address = bias + segment->address;
		const struct area *area = address_space_find(space, address);
		bool is_code = segment->flags & MAPPING_EXEC;

		if (!segment->file_size)
			continue;
		has_code |= is_code;
		if (!area || (!area->mapping.object && area->mapping.flags & MAPPING_EXEC)) {
			code_found |= area && is_code;
			continue;
		}
		if (area->mapping.object != object ||
		    mapping_file_offset(&area->mapping, address) != segment->file_offset)
			return false;
		code_found |= is_code && area->mapping.flags & MAPPING_EXEC;
		found++;
	}
	return found && (code_found || !has_code);
}

void loaded_find_bias(struct trace *trace, struct address_space *space, struct mapping *mapping)
{
	const struct layout *layout = names_segments(trace->names, mapping->object);

	if (!layout)
		return;
	/* Segments can share a page of the file, so the offset alone doesn't say which this is. */
	VECTOR_EACH(segment, &layout->segments) {
		uint64_t bias = mapping->start - mapping->file_offset + segment->file_offset -
				segment->address;
		uint64_t start = bias + segment->address;

		if (start < mapping->end && start + segment->file_size > mapping->start &&
		    segments_agree(space, layout, mapping->object, bias)) {
			mapping->bias = bias;
			mapping->flags |= MAPPING_LOADED;
			return;
		}
	}
}

/* ld.so leaves the gaps between segments mapped. execve unmaps them, and emits no record. */
static bool find_loaded_below(struct trace *trace, struct address_space *space, uint64_t address,
			      struct mapping *found)
{
	const struct area *area;
	object_id object = 0;

	for (int step = 0; step < MAX_NEIGHBOURS && (area = address_space_below(space, address));
	     step++) {
		address = area->mapping.start;
		if (!mapping_has_file(&area->mapping))
			continue;
		if (object && object != area->mapping.object)
			break;
		object = area->mapping.object;
		*found = area->mapping;
		loaded_find_bias(trace, space, found);
		if (found->flags & MAPPING_LOADED)
			return true;
	}
	return false;
}

bool loaded_find_bss(struct trace *trace, struct address_space *space, const struct area *area,
		     struct mapping *bss)
{
	const uint64_t page_size = trace_page_size(trace);
	const struct mapping *anonymous = &area->mapping;
	/* After an unseen dlclose, new memory lands on the old .bss, but seldom at its start. */
	const bool may_be_stale = !(trace->info.flags & TRACE_EXACT_MAPPINGS);

	if ((may_be_stale && area->history.began_within) ||
	    !find_loaded_below(trace, space, anonymous->start, bss))
		return false;
	bss->type = REGION_BSS;
	bss->file_offset = 0;
	bss->flags = anonymous->flags | MAPPING_LOADED;
	VECTOR_EACH(segment, &names_segments(trace->names, bss->object)->segments) {
		uint64_t start = bss->bias + segment->address;

		bss->start = segment->file_size ? page_above(start + segment->file_size, page_size)
						: start & ~(page_size - 1);
		if (may_be_stale && bss->start > anonymous->start)
			continue;
		bss->start = MAX(bss->start, anonymous->start);
		bss->end = MIN(page_above(start + segment->memory_size, page_size), anonymous->end);
		if (bss->start < bss->end)
			return true;
	}
	return false;
}

void loaded_find_copied_code(struct trace *trace, struct process *process, uint64_t address)
{
	const uint64_t page_size = trace_page_size(trace);
	const struct area *area = address_space_find(&process->space, address);
	struct mapping below;

	if (!area || area->mapping.type != REGION_ANON || !(area->mapping.flags & MAPPING_EXEC) ||
	    !find_loaded_below(trace, &process->space, area->mapping.start, &below))
		return;
	/* After an unseen dlclose, a JIT can be given the place of a library's code. */
	if (!(trace->info.flags & TRACE_EXACT_MAPPINGS) &&
	    below.object != process->program.executable)
		return;

	struct mapping *copy = &address_space_own(&process->space, area)->mapping;

	VECTOR_EACH(segment, &names_segments(trace->names, below.object)->segments) {
		uint64_t start = below.bias + segment->address;

		if (segment->flags & MAPPING_EXEC && copy->start >= (start & ~(page_size - 1)) &&
		    copy->end <= page_above(start + segment->file_size, page_size)) {
			copy->object = below.object;
			copy->file_offset = copy->start - start + segment->file_offset;
		}
	}
}

static bool forget_place(struct address_space *space, const struct area *area, object_id object)
{
	if (!area || (area->mapping.object != object && !region_is_anonymous(&area->mapping)))
		return false;
	if (area->resolved)
		address_space_own(space, area)->resolved = 0;
	return true;
}

void loaded_reconsider(struct address_space *space, const struct mapping *changed)
{
	const struct area *area = address_space_below(space, changed->start);

	for (int step = 0; step < MAX_NEIGHBOURS && forget_place(space, area, changed->object);
	     step++)
		area = address_space_below(space, area->mapping.start);
	area = address_space_at_or_above(space, changed->end);
	for (int step = 0; step < MAX_NEIGHBOURS && forget_place(space, area, changed->object);
	     step++)
		area = address_space_at_or_above(space, area->mapping.end);
}

static void give_to_member(struct trace *trace, struct address_space *space,
			   const struct area *area, object_id archive, object_id member)
{
	if (area->mapping.object != archive ||
	    area->mapping.file_offset < catalog_object(&trace->catalog, member)->start ||
	    !layout_maps(names_segments(trace->names, member), area->mapping.file_offset))
		return;

	struct area *own = address_space_own(space, area);

	own->mapping.object = member;
	own->resolved = 0;
}

void loaded_find_member(struct trace *trace, struct process *process, struct mapping *code)
{
	struct address_space *space = &process->space;
	object_id archive = code->object;
	object_id member = HAVE_ELF ? names_find_member(trace->names, process->pid, code) : 0;
	struct range seen = { code->start, code->start };
	const struct area *area;

	if (!member || !names_segments(trace->names, member))
		return;
	code->object = member;
	for (int step = 0; step < MAX_NEIGHBOURS; step++) {
		if ((area = address_space_at_or_above(space, seen.end))) {
			seen.end = area->mapping.end;
			give_to_member(trace, space, area, archive, member);
		}
		if ((area = address_space_below(space, seen.start))) {
			seen.start = area->mapping.start;
			give_to_member(trace, space, area, archive, member);
		}
	}
}
