/*
 * The code that a program was linked with stays until its next exec. That may be lost too, but
 * where addresses are random, the next program's faults miss the old mappings. So those are kept,
 * and code at a fixed address is set aside until a fault falls in one of them.
 */
#include "assemble/lost_mappings.h"

#include "base/text.h"

/* Without randomisation, the vDSO lies just under a gap of 128 MiB below the top. */
#define LEAST_RANDOM_DEPTH (132 * MIB)

#define AREAS_EACH(area, space)                                                       \
	for (const struct area *(area) = address_space_at_or_above(space, 0); (area); \
	     (area) = address_space_at_or_above(space, (area)->mapping.end))

/* 32 bits leave too little to chance. */
static bool is_random(const struct catalog *catalog, const struct address_space *space)
{
	AREAS_EACH(area, space) {
		uint64_t start = area->mapping.start;

		if (catalog_object(catalog, area->mapping.object)->type == OBJECT_VDSO)
			return start > UINT32_MAX &&
			       (UINT64_MAX >> __builtin_clzll(start)) - start > LEAST_RANDOM_DEPTH;
	}
	return false;
}

/* Where the exec wasn't seen: the kernel puts a program below its heap, and libraries above. */
static object_id code_below_heap(const struct address_space *space)
{
	object_id first = 0;

	AREAS_EACH(area, space) {
		if (area->mapping.type == REGION_HEAP)
			return first;
		if (area->mapping.flags & MAPPING_EXEC && mapping_has_file(&area->mapping))
			first = first ?: area->mapping.object;
	}
	return 0;
}

static bool lasts_until_exec(const struct catalog *catalog, const struct program *program,
			     const struct area *area)
{
	const struct object *object = catalog_object(catalog, area->mapping.object);

	if (area->mapping.type == REGION_STACK || area->history.outlasts_losses)
		return true;
	if (!area->mapping.object || !(area->mapping.flags & MAPPING_EXEC))
		return false;
	return area->mapping.object == program->executable || object->type == OBJECT_VDSO ||
	       area->history.announced_ns < program->linked_ns ||
	       text_matches_any("libc.so*,ld-linux*,ld-musl*",
				catalog_string(catalog, object->name) ?: "");
}

static void keep(struct address_space *space, const struct area *area)
{
	struct area *kept = address_space_map(space, &area->mapping);

	kept->history = area->history;
	kept->history.outlasts_losses = true;
}

void lost_mappings_forget(const struct catalog *catalog, struct process *process)
{
	struct address_space before = process->space;

	process->space = (struct address_space){ 0 };
	process->program.executable = process->program.executable ?: code_below_heap(&before);
	if (is_random(catalog, &before))
		AREAS_EACH(area, &before)
			if (lasts_until_exec(catalog, &process->program, area))
				keep(area->mapping.start > UINT32_MAX ? &process->space
								      : &process->set_aside,
				     area);
	address_space_clear(&before);
	process->program = (struct program){ .is_unverified = true };
}

static bool has_outlasted(struct process *process, uint64_t address)
{
	const struct area *area = address_space_find(&process->space, address);

	return area && area->history.outlasts_losses;
}

void lost_mappings_confirm(struct process *process, const struct fault *fault)
{
	if (!has_outlasted(process, fault->ip) && !has_outlasted(process, fault->address))
		return;
	AREAS_EACH(area, &process->set_aside) {
		const struct area *newer =
			address_space_at_or_above(&process->space, area->mapping.start);

		if (!newer || newer->mapping.start >= area->mapping.end)
			keep(&process->space, area);
	}
	address_space_clear(&process->set_aside);
}
