/*
 * A treap, because a process may have tens of thousands of mappings that change all the time.
 * Forked processes share subtrees, and a change copies only the areas on the way to it.
 */
#include "assemble/address_space.h"

static struct area *share(struct area *area)
{
	if (area)
		area->users++;
	return area;
}

static void let_go(struct area *area)
{
	if (!area || --area->users)
		return;
	let_go(area->lower);
	let_go(area->higher);
	free(area);
}

/* Trades a reference for one to an area that may be changed. Whatever led here must be so too. */
static struct area *unshare_area(struct area *area)
{
	if (area->users == 1)
		return area;

	struct area *copy = memory_copy(area, sizeof(*area));

	area->users--;
	copy->users = 1;
	share(copy->lower);
	share(copy->higher);
	return copy;
}

/* Splits a tree into the areas that start below `address` and the rest. */
static void split(struct area *area, uint64_t address, struct area **below, struct area **rest)
{
	while (area) {
		area = unshare_area(area);
		if (area->mapping.start < address) {
			*below = area;
			below = &area->higher;
			area = area->higher;
		} else {
			*rest = area;
			rest = &area->lower;
			area = area->lower;
		}
	}
	*below = *rest = NULL;
}

static struct area *join(struct area *below, struct area *above)
{
	if (!below || !above)
		return below ? below : above;
	if (below->priority > above->priority) {
		below = unshare_area(below);
		below->higher = join(below->higher, above);
		return below;
	}
	above = unshare_area(above);
	above->lower = join(below, above->lower);
	return above;
}

static struct area *insert(struct address_space *space, const struct mapping *mapping)
{
	struct area *area = NEW(struct area);
	struct area *below, *above;

	area->mapping = *mapping;
	area->users = 1;
	area->history.first_end = mapping->end;
	area->priority = (uint32_t)hash_word(mapping->start ^ (uintptr_t)area);
	split(space->tree, mapping->start, &below, &above);
	*space = (struct address_space){ join(join(below, area), above) };
	return area;
}

struct area *address_space_own(struct address_space *space, const struct area *wanted)
{
	const uint64_t start = wanted->mapping.start;

	for (struct area **link = &space->tree;;) {
		if ((*link)->users > 1)
			*space = (struct address_space){ space->tree };

		struct area *area = *link = unshare_area(*link);

		if (area->mapping.start == start)
			return area;
		link = start < area->mapping.start ? &area->lower : &area->higher;
	}
}

void address_space_cut(struct address_space *space, uint64_t address)
{
	const struct area *found = address_space_at_or_above(space, address);

	if (!found || found->mapping.start >= address)
		return;

	struct area *area = address_space_own(space, found);
	struct mapping upper = area->mapping;
	struct area_history history = area->history;

	if (upper.object)
		upper.file_offset = mapping_file_offset(&upper, address);
	upper.start = address;
	if (history.first_end <= address) {
		history.first_end = upper.end;
		history.was_stack = false;
	}
	area->mapping.end = address;
	area->history.first_end = MIN(area->history.first_end, address);
	area->resolved = 0;
	insert(space, &upper)->history = history;
}

void address_space_clear(struct address_space *space)
{
	let_go(space->tree);
	*space = (struct address_space){ 0 };
}

void address_space_copy(struct address_space *copy, const struct address_space *space)
{
	*copy = (struct address_space){ share(space->tree) };
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	const struct area *first = address_space_at_or_above(space, start);
	struct area *below, *rest, *within, *above;

	if (start >= end || !first || first->mapping.start >= end)
		return;
	address_space_cut(space, start);
	address_space_cut(space, end);
	split(space->tree, start, &below, &rest);
	split(rest, end, &within, &above);
	let_go(within);
	*space = (struct address_space){ join(below, above) };
}

void address_space_unmap_older(struct address_space *space, uint64_t start, uint64_t end,
			       uint64_t time_ns)
{
	for (const struct area *area; start < end &&
				      (area = address_space_at_or_above(space, start)) &&
				      area->mapping.start < end;) {
		uint64_t next = MIN(area->mapping.end, end);

		if (area->history.announced_ns <= time_ns)
			address_space_unmap(space, start, next);
		start = next;
	}
}

struct area *address_space_map(struct address_space *space, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return NULL;
	address_space_unmap(space, mapping->start, mapping->end);
	space->code_changes += (mapping->flags & MAPPING_EXEC) != 0;
	return insert(space, mapping);
}

const struct area *address_space_at_or_above(const struct address_space *space, uint64_t address)
{
	const struct area *found = NULL;

	for (const struct area *area = space->tree; area;) {
		if (area->mapping.end <= address) {
			area = area->higher;
		} else {
			found = area;
			area = area->lower;
		}
	}
	return found;
}

const struct area *address_space_below(const struct address_space *space, uint64_t address)
{
	const struct area *found = NULL;

	for (const struct area *area = space->tree; area;) {
		if (area->mapping.end > address) {
			area = area->lower;
		} else {
			found = area;
			area = area->higher;
		}
	}
	return found;
}

static bool holds(const struct area *area, uint64_t address)
{
	return area && address >= area->mapping.start && address < area->mapping.end;
}

const struct area *address_space_find(struct address_space *space, uint64_t address)
{
	if (holds(space->recent[0], address))
		return space->recent[0];

	const struct area *area = holds(space->recent[1], address)
					  ? space->recent[1]
					  : address_space_at_or_above(space, address);

	if (!holds(area, address))
		return NULL;
	space->recent[1] = space->recent[0];
	space->recent[0] = area;
	return area;
}

static void keep_areas(struct trace *trace, struct area *area)
{
	for (; area && area->kept_in_round != trace->forgetting.rounds; area = area->higher) {
		area->kept_in_round = trace->forgetting.rounds;
		trace_keep_mapping(trace, &area->mapping);
		trace_keep(trace, ID_MAPPING, area->resolved);
		trace_keep(trace, ID_FRAME, area->history.allocation.stack);
		keep_areas(trace, area->lower);
	}
}

void address_space_keep(struct address_space *space, struct trace *trace)
{
	keep_areas(trace, space->tree);
}
