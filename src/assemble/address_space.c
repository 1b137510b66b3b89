/* A treap, because a process may have tens of thousands of mappings that change all the time. */
#include "assemble/address_space.h"

/* A forked process shares its parent's tree until either of them changes a mapping. */
struct area_tree {
	struct area *root;
	size_t users;
};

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

/* Splits a tree into the areas that start below `address` and the rest. */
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

static struct area *insert(struct area_tree *tree, const struct mapping *mapping)
{
	struct area *area = NEW(struct area);
	struct area *below, *above;

	area->mapping = *mapping;
	area->history.first_end = mapping->end;
	area->priority = (uint32_t)hash_word(mapping->start ^ (uintptr_t)area);
	split(tree->root, mapping->start, &below, &above);
	tree->root = join(join(below, area), above);
	return area;
}

void address_space_cut(struct address_space *space, uint64_t address)
{
	struct area *area = address_space_at_or_above(space, address);

	if (!area || area->mapping.start >= address)
		return;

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
	insert(space->tree, &upper)->history = history;
}

void address_space_clear(struct address_space *space)
{
	if (space->tree && !--space->tree->users) {
		free_tree(space->tree->root);
		free(space->tree);
	}
	*space = (struct address_space){ 0 };
}

void address_space_copy(struct address_space *copy, const struct address_space *space)
{
	*copy = (struct address_space){ .tree = space->tree };
	if (copy->tree)
		copy->tree->users++;
}

static struct area_tree *tree_to_change(struct address_space *space)
{
	struct area_tree *tree = space->tree;

	if (!tree || tree->users > 1) {
		tree = NEW(struct area_tree);
		*tree = (struct area_tree){ space->tree ? copy_tree(space->tree->root) : NULL, 1 };
		address_space_clear(space);
	}
	*space = (struct address_space){ .tree = tree };
	return tree;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	const struct area *first = address_space_at_or_above(space, start);
	struct area *below, *rest, *within, *above;

	if (start >= end || !first || first->mapping.start >= end)
		return;

	struct area_tree *tree = tree_to_change(space);

	address_space_cut(space, start);
	address_space_cut(space, end);
	split(tree->root, start, &below, &rest);
	split(rest, end, &within, &above);
	free_tree(within);
	tree->root = join(below, above);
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
	return insert(tree_to_change(space), mapping);
}

struct area *address_space_at_or_above(const struct address_space *space, uint64_t address)
{
	struct area *found = NULL;

	for (struct area *area = space->tree ? space->tree->root : NULL; area;) {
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

	for (struct area *area = space->tree ? space->tree->root : NULL; area;) {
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
