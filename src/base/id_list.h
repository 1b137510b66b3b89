/* Processes, threads or CPUs, by number. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

typedef VECTOR(int32_t) id_list;

static inline bool id_list_has(const id_list *list, int32_t id)
{
	VECTOR_EACH(item, list)
		if (*item == id)
			return true;
	return false;
}

/* The order of the rest isn't kept. */
static inline void id_list_remove(id_list *list, int32_t id)
{
	for (size_t i = list->count; i--;)
		if (list->items[i] == id)
			list->items[i] = list->items[--list->count];
}
