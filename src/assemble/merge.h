/* Merges runs of records, each already in time order, into one order. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* Embed one in whatever holds the records. */
struct run {
	uint64_t time_ns; /* Of its next record. */
	uint64_t arrival; /* Set by the merger: of equal times, the run added first goes first. */
	bool exhausted;
	/* Delivers the next record, then updates time_ns or sets exhausted. */
	struct error *(*deliver)(struct run *run);
	void (*destroy)(struct run *run);
};

struct merger {
	VECTOR(struct run *) heap;
	uint64_t arrivals;
};

/* Takes the run, which must hold a record, and destroys it when it is exhausted. */
void merger_add(struct merger *merger, struct run *run);
/* Delivers every record up to `watermark_ns`, which no run added later should precede. */
MUST_CHECK struct error *merger_release(struct merger *merger, uint64_t watermark_ns);
void merger_free(struct merger *merger);
