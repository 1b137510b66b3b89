#include "assemble/mapping_changes.h"

#include "assemble/generated_code.h"
#include "assemble/loaded_objects.h"
#include "assemble/regions.h"
#include "base/text.h"
#include "symbol/names.h"

/* The most that the kernel's randomisation puts between a program and its heap, plus a page. */
#define MAX_HEAP_GAP (1025 * MIB)
/* mmap packs its mappings together, while the heap has room to grow. */
#define MIN_ROOM_ABOVE_HEAP (64 * MIB)

static bool could_merge(const struct area *area, const struct mapping *mapping)
{
	return area && region_is_anonymous(&area->mapping) && region_is_anonymous(mapping) &&
	       area->mapping.flags == mapping->flags;
}

/* perf announces a merged VMA. This is that range, less the neighbours that were there before. */
static struct range new_part(struct address_space *space, const struct mapping *mapping)
{
	struct range part = { mapping->start, mapping->end };
	const struct area *area;

	while (part.start < part.end &&
	       could_merge(area = address_space_find(space, part.start), mapping))
		part.start = MIN(area->mapping.end, part.end);
	while (part.start < part.end &&
	       could_merge(area = address_space_find(space, part.end - 1), mapping))
		part.end = MAX(area->mapping.start, part.start);
	return part;
}

static void put(struct address_space *space, const struct mapping *mapping, uint64_t time_ns)
{
	const struct area *lowest = address_space_find(space, mapping->start);
	struct area_history history = { .born_ns = time_ns,
					.first_end = new_part(space, mapping).end };

	if (could_merge(lowest, mapping) && lowest->mapping.start == mapping->start) {
		history = lowest->history;
		history.first_end = MIN(history.first_end, mapping->end);
		history.growths += lowest->mapping.end < mapping->end;
	} else {
		history.began_within = could_merge(lowest, mapping) && time_ns;
	}
	history.announced_ns = time_ns;
	history.is_unannounced = false;

	struct area *area = address_space_map(space, mapping);

	if (area)
		area->history = history;
}

static bool follows_executable(const struct process *process, uint64_t address)
{
	const struct area *below = address_space_below(&process->space, address);

	if (!below || address - below->mapping.end > MAX_HEAP_GAP)
		return false;
	/* Its .bss may be in two segments. */
	for (int step = 0; step < 2 && below && below->mapping.type == REGION_ANON; step++)
		below = address_space_below(&process->space, below->mapping.start);
	return below && below->mapping.object == process->program.executable;
}

/* A static PIE is mapped among the libraries, and its heap two thirds up the address space. */
static bool is_where_a_pie_would_be(const struct process *process, uint64_t address)
{
	const struct area *highest = address_space_below(&process->space, UINT64_C(1) << 62);

	if (!highest || address_space_below(&process->space, address))
		return false;

	uint64_t limit = UINT64_C(1) << (64 - __builtin_clzll((highest->mapping.end - 1) | 1));

	return address + MIB - limit / 3 * 2 < MAX_HEAP_GAP + MIB;
}

/* The kernel calls the first piece of heap "//anon", and without root brk isn't seen. */
static bool starts_heap(struct resolver *resolver, const struct process *process, struct range part)
{
	const struct area *above = address_space_at_or_above(&process->space, part.start);

	if (!process->program.executable || process->program.is_loading ||
	    (above && above->mapping.start < part.end + MIN_ROOM_ABOVE_HEAP))
		return false;
	if (!follows_executable(process, part.start) &&
	    !is_where_a_pie_would_be(process, part.start))
		return false;

	uint64_t told =
		resolver->probe ? resolver->probe->heap_start(resolver->probe, process->pid) : 0;

	/* /proc was read later than the event, so a distant answer is about a later exec. */
	return told + MAX_HEAP_GAP - part.start > 2 * MAX_HEAP_GAP || !told ||
	       page_above(told, trace_page_size(resolver->trace)) == part.start;
}

static void put_as(struct resolver *resolver, struct process *process, struct mapping mapping,
		   enum region_type type, uint64_t time_ns)
{
	if (mapping.type != type)
		mapping.region = catalog_add_string(&resolver->trace->catalog,
						    type == REGION_HEAP ? "[heap]" : "[anon]");
	mapping.type = type;
	put(&process->space, &mapping, time_ns);
}

/* Where addresses aren't random the heap adjoins the .bss, and the kernel gives both one name. */
static void put_anonymous(struct resolver *resolver, struct process *process,
			  const struct mapping *mapping, uint64_t time_ns)
{
	struct program *program = &process->program;
	struct mapping below = *mapping, heap = *mapping;

	if (mapping->type == REGION_HEAP && program->heap_is_guessed) {
		const struct area *known = address_space_find(&process->space, mapping->start);

		program->heap_is_guessed = false;
		if (!known)
			program->heap_start = mapping->start;
	}
	if (!program->heap_start ||
	    !range_holds((struct range){ mapping->start, mapping->end }, program->heap_start)) {
		put_as(resolver, process, *mapping,
		       mapping->end <= program->heap_start ? REGION_ANON : mapping->type, time_ns);
		return;
	}
	below.end = heap.start = program->heap_start;
	put_as(resolver, process, below, REGION_ANON, time_ns);
	put_as(resolver, process, heap, REGION_HEAP, time_ns);
}

static void put_file(struct resolver *resolver, struct process *process, struct mapping *mapping,
		     const struct map_event *event, uint64_t time_ns)
{
	struct names *names = resolver->trace->names;
	/* A library of data alone is never mapped as code. */
	bool may_be_library = !mapping->file_offset && !(mapping->flags & MAPPING_SHARED) &&
			      strstr(text_basename(event->path), ".so");

	if (mapping->type == REGION_FILE && resolver->probe &&
	    resolver->probe->is_in_memory(resolver->probe, process->pid, &event->identity))
		mapping->type = REGION_SHMEM;
	put(&process->space, mapping, time_ns);
	if (mapping->flags & MAPPING_EXEC || may_be_library)
		names_object_mapped(names, mapping->object, process->pid, mapping);
	loaded_find_member(resolver->trace, process, mapping);
	if (mapping_has_file(mapping) && names_segments(names, mapping->object))
		loaded_reconsider(&process->space, mapping);
}

static void put_any(struct resolver *resolver, struct process *process, struct mapping *mapping,
		    const struct map_event *event, uint64_t time_ns)
{
	if (region_is_anonymous(mapping))
		put_anonymous(resolver, process, mapping, time_ns);
	else if (mapping->object)
		put_file(resolver, process, mapping, event, time_ns);
	else
		put(&process->space, mapping, time_ns);
	if (mapping->flags & MAPPING_EXEC && !mapping->object)
		loaded_find_copied_code(resolver->trace, process, mapping->start);
	process->program.labels_memory |= region_path_is_label(event->path);
}

/* The loader does this once it has mapped and relocated every library that the program needs. */
static bool protects_executable(struct process *process, const struct mapping *mapping)
{
	const struct program *program = &process->program;

	if (program->is_loading || !program->executable || mapping->object != program->executable)
		return false;

	const struct area *area = address_space_find(&process->space, mapping->start);

	return area && area->mapping.object == mapping->object &&
	       area->mapping.flags & MAPPING_WRITE && !(mapping->flags & MAPPING_WRITE);
}

/* Without root no munmap is seen, but neither mprotect nor a merge changes what backs an area. */
static void end_replaced_blocks(struct process *process, const struct mapping *mapping)
{
	for (const struct area *area = address_space_at_or_above(&process->space, mapping->start);
	     area && area->mapping.start < mapping->end;
	     area = address_space_at_or_above(&process->space, area->mapping.end))
		if ((area->mapping.object || mapping->object) &&
		    area->mapping.region != mapping->region)
			address_space_unmap(&process->blocks.space,
					    MAX(area->mapping.start, mapping->start),
					    MIN(area->mapping.end, mapping->end));
}

struct mapping change_map(struct resolver *resolver, struct thread *thread,
			  const struct map_event *event, uint64_t time_ns)
{
	struct process *process = thread->process;
	struct program *program = &process->program;
	struct mapping mapping = region_from_event(&resolver->trace->catalog, event,
						   resolver->probe ? process->pid : NO_PID);

	mapping.object =
		names_settle_object(resolver->trace->names, process->pid, &mapping, time_ns);
	if (mapping.type == REGION_ANON && mapping.flags & (MAPPING_WRITE | MAPPING_VAGUE)) {
		struct range part = new_part(&process->space, &mapping);

		if (!program->heap_start && part.start < part.end &&
		    starts_heap(resolver, process, part)) {
			program->heap_start = part.start;
			program->heap_is_guessed = true;
		} else {
			/* The heap may begin in pthread_create, between the stack and the clone. */
			thread->last_mapped = part;
		}
	}
	if (!program->linked_ns && protects_executable(process, &mapping))
		program->linked_ns = time_ns;
	if (program->is_loading && !program->executable && mapping_has_file(&mapping))
		program->executable = mapping.object;
	/* The vDSO is the last thing that an exec maps. */
	program->is_loading &= !text_equal(event->path, "[vdso]");

	struct range fresh = mapping.flags & MAPPING_EXEC ? new_part(&process->space, &mapping)
							  : (struct range){ 0 };

	if (process->blocks.space.tree)
		end_replaced_blocks(process, &mapping);
	put_any(resolver, process, &mapping, event, time_ns);
	generated_code_mapped(resolver, process, &mapping, fresh, time_ns);
	return mapping;
}

void change_correct(struct resolver *resolver, struct process *process,
		    const struct map_event *event, struct range part, bool was_moved)
{
	struct map_event piece = *event;

	piece.file_offset += part.start - event->start;
	piece.start = part.start;
	piece.end = part.end;

	struct mapping mapping = region_from_event(&resolver->trace->catalog, &piece, process->pid);

	mapping.object = names_settle_object(resolver->trace->names, process->pid, &mapping, 0);
	put_any(resolver, process, &mapping, &piece, 0);

	const struct area *area = address_space_find(&process->space, part.start);

	if (area)
		address_space_own(&process->space, area)->history.is_unannounced = was_moved;
}

static struct mapping moved_to(struct mapping mapping, uint64_t from, struct range to)
{
	if (mapping.object)
		mapping.file_offset = mapping_file_offset(&mapping, from);
	mapping.start = to.start;
	mapping.end = to.end;
	return mapping;
}

/* From Linux 6.17, one call can move several mappings and the gaps between them. */
static void move_followers(struct address_space *space, const struct remap_event *event,
			   const struct open_release *call, uint64_t time_ns)
{
	const uint64_t old_end = event->old_start + event->old_size;
	const uint64_t distance = event->new_start - event->old_start;
	const struct area *area;

	for (uint64_t next = call->source.end; next < old_end &&
					       (area = address_space_at_or_above(space, next)) &&
					       area->mapping.start < old_end;) {
		uint64_t start = MAX(next, area->mapping.start);

		next = MIN(area->mapping.end, old_end);

		struct mapping moved = moved_to(
			area->mapping, start, (struct range){ start + distance, next + distance });

		if (area->history.announced_ns <= call->began_ns)
			put(space, &moved, time_ns);
	}
}

void change_remap(struct process *process, const struct remap_event *event,
		  const struct open_release *call, uint64_t time_ns)
{
	struct address_space *space = &process->space;
	struct range to = { event->new_start, event->new_start + event->new_size };
	struct mapping moved = moved_to(call->source, event->old_start, to);
	uint64_t old_end = event->old_start + event->old_size;
	bool stays = event->new_start == event->old_start;

	if (stays && to.end <= old_end) {
		address_space_unmap_older(space, to.end, old_end, call->began_ns);
		return;
	}
	if (moved.type == REGION_UNKNOWN)
		address_space_unmap(space, to.start, to.end);
	else
		put(space, &moved, time_ns);
	if (stays)
		return;
	if (event->old_size == event->new_size && moved.type != REGION_UNKNOWN &&
	    (to.start >= old_end || to.end <= event->old_start))
		move_followers(space, event, call, time_ns);
	if (!event->keeps_old)
		address_space_unmap_older(space, event->old_start, old_end, call->began_ns);
}

struct range change_break(struct process *process, uint64_t end)
{
	struct range beyond = { end, end };
	const struct area *area;

	/* A program's first call asks where the heap will begin. */
	if (!process->program.heap_start && process->program.executable)
		process->program.heap_start = end;
	while ((area = address_space_find(&process->space, beyond.end)) &&
	       area->mapping.type == REGION_HEAP)
		beyond.end = area->mapping.end;
	return beyond;
}

uint64_t change_segment_end(struct process *process, uint64_t start)
{
	const struct area *first = address_space_find(&process->space, start);
	uint64_t end = start;

	for (const struct area *area = first;
	     area && area->mapping.type == REGION_SHMEM &&
	     area->mapping.object == first->mapping.object &&
	     mapping_file_offset(&area->mapping, end) == end - start;
	     area = address_space_find(&process->space, end))
		end = area->mapping.end;
	return end;
}
