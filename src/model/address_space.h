/* One process's mappings, which never overlap. All zeros is empty. */
#pragma once

#include "event/catalog.h"

struct area {
	struct mapping mapping;
	mapping_id placed; /* Its entry in the catalog, once a fault has needed one. */
	uint32_t priority;
	struct area *lower;
	struct area *higher;
};

struct address_space {
	struct area *root;
	struct area *recent[2]; /* A fault looks up its code and its data in turn. */
};

void address_space_clear(struct address_space *space);
/* `copy` must be empty. */
void address_space_copy(struct address_space *copy, const struct address_space *space);
/* Replaces whatever was in that range. */
void address_space_map(struct address_space *space, const struct mapping *mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

/* An area is valid until the space next changes. */
struct area *address_space_find(struct address_space *space, uint64_t address);
/* The area that holds `address`, else the first above it. */
struct area *address_space_at_or_above(const struct address_space *space, uint64_t address);
/* The last area that ends at or below `address`. */
struct area *address_space_below(const struct address_space *space, uint64_t address);
