/* One process's mappings, which never overlap. */
#pragma once

#include "base/range.h"
#include "trace/trace.h"

struct allocation {
	uint64_t size; /* As it was asked for. */
	stack_id stack;
};

/* What the kernel forgets when it merges adjacent VMAs. The merged one keeps the lowest's. */
struct area_history {
	uint64_t announced_ns; /* When the kernel last spoke of any of it. */
	uint64_t born_ns;
	uint64_t first_end; /* Where the lowest ended. */
	struct allocation allocation; /* Only among live_blocks. */
	uint32_t growths; /* How often it was extended upwards. */
	bool began_within; /* It began inside an area with the same attributes. */
	bool was_stack; /* Of a thread that has ended, so a new one may take it over. */
	bool outlasts_losses; /* See lost_mappings.c. */
	bool is_unannounced; /* Only /proc showed it. */
};

struct area {
	struct mapping mapping;
	mapping_id resolved; /* Its entry in the catalog, once a fault has needed one. */
	uint32_t priority;
	uint32_t users; /* How many spaces and areas point to it. */
	uint32_t kept_in_round; /* So that a round of forgetting visits it once. */
	struct area *lower;
	struct area *higher;
	struct area_history history;
};

struct address_space {
	struct area *tree;
	const struct area *recent[2]; /* A fault looks up its code and its data in turn. */
	uint32_t code_changes; /* How often code has been mapped. */
};

void address_space_clear(struct address_space *space);
/* `copy` must be empty. The two share every area that neither changes. */
void address_space_copy(struct address_space *copy, const struct address_space *space);
/* Replaces whatever was in that range. NULL for an empty one. */
struct area *address_space_map(struct address_space *space, const struct mapping *mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
/* Spares the areas that were announced after `time_ns`. */
void address_space_unmap_older(struct address_space *space, uint64_t start, uint64_t end,
			       uint64_t time_ns);
/* Parts the area that straddles `address`. */
void address_space_cut(struct address_space *space, uint64_t address);
/* Gives this space's own copy of one of its areas, in which all but the range may be changed. */
struct area *address_space_own(struct address_space *space, const struct area *area);
/* For a holder. */
void address_space_keep(struct address_space *space, struct trace *trace);

/* An area is valid until the space next changes. */
const struct area *address_space_find(struct address_space *space, uint64_t address);
/* The area that holds `address`, else the first above it. */
const struct area *address_space_at_or_above(const struct address_space *space, uint64_t address);
/* The last area that ends at or below `address`. */
const struct area *address_space_below(const struct address_space *space, uint64_t address);
