/* An array indexed by a table's ids. Retiring an id clears its entry. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct side_table {
	void *items;
	size_t count;
	size_t capacity;
	size_t item_size;
	void (*release)(void *item); /* Frees what an entry points to. May be NULL. */
	struct side_table *next; /* In its owner's list, */
	struct side_table **link; /* and what points to it there. */
};

#define SIDE_TABLE(type)                 \
	union {                          \
		struct side_table table; \
		struct {                 \
			type *items;     \
			size_t count;    \
		};                       \
	}

/* The entry for one of `owner`'s ids, zeroed at first. Another id's first use may move it. */
#define SIDE_AT(side, owner, id)                                                         \
	((__typeof__((side)->items))side_table_at(&(side)->table, &(owner)->side_tables, \
						  sizeof(__typeof__(*(side)->items)), id))
/* Free a side table before its owner. */
#define SIDE_FREE(side) side_table_free(&(side)->table)

void side_table_grow(struct side_table *side, struct side_table **list, size_t item_size,
		     uint32_t id);
void side_table_free(struct side_table *side);
void side_tables_clear(struct side_table *list, uint32_t id);

static inline void *side_table_at(struct side_table *side, struct side_table **list,
				  size_t item_size, uint32_t id)
{
	if (id >= side->count)
		side_table_grow(side, list, item_size, id);
	return (char *)side->items + id * item_size;
}
