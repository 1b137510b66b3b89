/* Tells when every process of a family has ended, though news of their forks comes late. */
#pragma once

#include "base/map.h"

#include <stdbool.h>

/* All zeros has no members. */
struct survivors {
	struct map members; /* By pid. Some may have ended. */
	uint64_t next_sweep_ns;
	uint64_t empty_ns; /* When none was found running, or 0. */
	bool are_gone;
};

void survivors_add(struct survivors *survivors, int32_t pid);
/* Every fork up to `watermark_ns` has been added. */
void survivors_advance(struct survivors *survivors, uint64_t watermark_ns);
void survivors_free(struct survivors *survivors);
