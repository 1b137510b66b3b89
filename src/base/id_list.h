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
