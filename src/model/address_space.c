/* A treap, because a process may have tens of thousands of mappings and change them all the time.
 */
#include "model/address_space.h"

static void free_tree(struct area *area)
{
	if (!area)
		return;
	free_tree(area->lower);
	free_tree(area->higher);
	free(area);
}

static struct area *copy_tree(const struct area *area)
{
	if (!area)
		return NULL;

	struct area *copy = memory_copy(area, sizeof(*area));

	copy->lower = copy_tree(area->lower);
	copy->higher = copy_tree(area->higher);
	return copy;
}

/* Parts a tree into the areas that start below `address` and the rest. */
static void split(struct area *area, uint64_t address, struct area **below, struct area **rest)
{
	while (area) {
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
		below->higher = join(below->higher, above);
		return below;
	}
	above->lower = join(below, above->lower);
	return above;
}

static void insert(struct address_space *space, const struct mapping *mapping)
{
	struct area *area = NEW(struct area);
	struct area *below, *above;

	area->mapping = *mapping;
	area->priority = (uint32_t)hash_word(mapping->start ^ (uintptr_t)area);
	split(space->root, mapping->start, &below, &above);
	space->root = join(join(below, area), above);
}

/* Makes sure that no area straddles `address`. */
static void cut_at(struct address_space *space, uint64_t address)
{
	struct area *area = address_space_at_or_above(space, address);

	if (!area || area->mapping.start >= address)
		return;

	struct mapping upper = area->mapping;

	if (upper.object)
		upper.file_offset = mapping_file_offset(&upper, address);
	upper.start = address;
	area->mapping.end = address;
	area->placed = 0;
	insert(space, &upper);
}

void address_space_clear(struct address_space *space)
{
	free_tree(space->root);
	*space = (struct address_space){ 0 };
}

void address_space_copy(struct address_space *copy, const struct address_space *space)
{
	copy->root = copy_tree(space->root);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	struct area *below, *rest, *within, *above;

	if (start >= end)
		return;
	cut_at(space, start);
	cut_at(space, end);
	split(space->root, start, &below, &rest);
	split(rest, end, &within, &above);
	free_tree(within);
	*space = (struct address_space){ .root = join(below, above) };
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return;
	address_space_unmap(space, mapping->start, mapping->end);
	insert(space, mapping);
}

struct area *address_space_at_or_above(const struct address_space *space, uint64_t address)
{
	struct area *found = NULL;

	for (struct area *area = space->root; area;) {
		if (area->mapping.end <= address) {
			area = area->higher;
		} else {
			found = area;
			area = area->lower;
		}
	}
	return found;
}

struct area *address_space_below(const struct address_space *space, uint64_t address)
{
	struct area *found = NULL;

	for (struct area *area = space->root; area;) {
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

struct area *address_space_find(struct address_space *space, uint64_t address)
{
	if (holds(space->recent[0], address))
		return space->recent[0];

	struct area *area = holds(space->recent[1], address)
				    ? space->recent[1]
				    : address_space_at_or_above(space, address);

	if (!holds(area, address))
		return NULL;
	space->recent[1] = space->recent[0];
	space->recent[0] = area;
	return area;
}
