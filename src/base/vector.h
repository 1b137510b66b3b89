/* A growable array. All zeros is empty. Growing moves the items. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Returns `items` with room for `wanted`. Room that is new is zeroed. */
static inline void *vector_room(void *items, size_t *capacity, size_t wanted, size_t size)
{
	if (wanted <= *capacity)
		return items;

	size_t grown = MAX(wanted, *capacity + *capacity / 2 + 4);

	items = memory_resize(items, grown, size);
	memset((char *)items + *capacity * size, 0, (grown - *capacity) * size);
	*capacity = grown;
	return items;
}

#define VECTOR_RESERVE(vector, wanted)                                                 \
	((vector)->items = vector_room((vector)->items, &(vector)->capacity, (wanted), \
				       sizeof(__typeof__(*(vector)->items))))

#define VECTOR_PUSH(vector, ...)                                    \
	do {                                                        \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__; \
		VECTOR_RESERVE(vector, (vector)->count + 1);        \
		(vector)->items[(vector)->count++] = pushed_;       \
	} while (0)

/* A pointer to item `index`, extending the vector with zeroed items if need be. */
#define VECTOR_AT(vector, index)                         \
	({                                               \
		size_t at_ = (index);                    \
		if (at_ >= (vector)->count) {            \
			VECTOR_RESERVE(vector, at_ + 1); \
			(vector)->count = at_ + 1;       \
		}                                        \
		&(vector)->items[at_];                   \
	})

#define VECTOR_EACH(item, vector)                                    \
	for (__typeof__(*(vector)->items) *(item) = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                            \
	((vector)->count ? qsort((vector)->items, (vector)->count,              \
				 sizeof(__typeof__(*(vector)->items)), compare) \
			 : (void)0)

#define VECTOR_FREE(vector) (free((vector)->items), (void)memset(vector, 0, sizeof(*(vector))))

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
